package pebble

import (
	"bytes"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

// A txn gathers one batch. It reads the store as it was before the batch, but
// for memos. Its first error fails the whole batch.
type txn struct {
	*writer
	err    error
	totals totals
	offers []store.Delivery
	now    time.Time
	// These ask for that before the commit, and after it.
	indexAll, reopen bool

	memoIter *pebble.Iterator
	ends     []ends
}

// ends are events that each had a delivery end in one state within a second.
type ends struct {
	state store.State
	last  time.Time
	seqs  codec.Value
}

func (w *writer) begin() *txn {
	clear(w.memos)
	tx := &txn{writer: w, totals: w.totals, now: time.Now()}
	tx.totals.backlogs = maps.Clone(w.totals.backlogs)
	return tx
}

// commit makes the batch durable, and returns its size.
func (tx *txn) commit() (int, error) {
	if tx.memoIter != nil {
		tx.fail(tx.memoIter.Close())
	}
	tx.indexArrivals()
	maps.DeleteFunc(tx.totals.backlogs, func(_ string, b store.Backlog) bool { return b.Pending+b.Dead == 0 })
	tx.totals.commit++
	for i, e := range tx.ends {
		tx.set(expiryKey(e.state).time(e.last).number(tx.totals.commit).number(uint64(i)), e.seqs)
	}
	batch := tx.db.NewBatch()
	defer batch.Close()
	for i := range tx.sections {
		section := &tx.sections[i]
		tx.fail(batch.Apply(section, nil))
		section.Reset()
	}
	if tx.err != nil || batch.Empty() { // such as duplicates alone: their first copies were synced
		tx.totals.commit--
		return 0, tx.err
	}
	if err := batch.Set(tagged(totalsTag), tx.totals.encode(tx.scratch), nil); err != nil {
		return 0, err
	}
	size := batch.Len()
	// Apply would end the process on a failed sync, where this pair returns it.
	if err := tx.db.ApplyNoSyncWait(batch, pebble.Sync); err != nil {
		return 0, err
	}
	return size, batch.SyncWait()
}

func (tx *txn) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// section returns the part of the batch for the keys of one kind. Pebble inserts
// a run of neighbours, such as new events, without searching for each.
func (tx *txn) section(k key) *pebble.Batch {
	return &tx.sections[strings.IndexByte(changingTags, k[0])]
}

// set copies k and v into the batch.
func (tx *txn) set(k key, v codec.Value) { tx.fail(tx.section(k).Set(k, v, nil)) }

func (tx *txn) delete(k key) { tx.fail(tx.section(k).Delete(k, nil)) }

// deleteOnce removes a key that has been set exactly once since its last removal.
func (tx *txn) deleteOnce(k key) { tx.fail(tx.section(k).SingleDelete(k, nil)) }

func (tx *txn) nextSeq() store.Seq {
	tx.totals.seq++
	return tx.totals.seq
}

func (tx *txn) memo(k store.Key) memo {
	if m, ok := tx.memos[k]; ok {
		return m
	}
	if tx.memoIter == nil {
		// Nearly every id is new. One iterator that trusts the filters of all
		// levels says so in half the time of a Get.
		iter, err := tx.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
		if err != nil {
			tx.fail(err)
			return memo{}
		}
		tx.memoIter = iter
	}
	sought := memoKey(k)
	if !tx.memoIter.SeekPrefixGE(sought) || !bytes.Equal(tx.memoIter.Key(), sought) {
		tx.fail(tx.memoIter.Error())
		return memo{}
	}
	m, err := decodeMemo(tx.memoIter.Value())
	tx.fail(errors.Join(err, tx.memoIter.Error()))
	return m
}

func (tx *txn) setMemo(k store.Key, m memo) {
	tx.memos[k] = m
	tx.set(memoKey(k), m.encode(tx.scratch))
}

// add stores an event unless its id is remembered.
func (tx *txn) add(e *store.Event) bool {
	id := store.EventKey(e.ID)
	if tx.memo(id).until.After(e.ReceivedAt) {
		return false
	}
	e.Seq = tx.nextSeq()
	tx.setMemo(id, memo{until: e.ReceivedAt.Add(store.IDLifetime + time.Second), event: e.Seq})
	tx.set(eventKey(e.Seq), tx.scratch.Event(e))
	for _, contact := range e.Contacts {
		tx.set(contactKey(contact).seq(e.Seq), nil)
	}
	for _, destination := range e.Destinations {
		d := store.NewDelivery(e, destination)
		tx.arrivals.add(d, tx.now)
		tx.offer(d)
	}
	if len(e.Destinations) == 0 {
		tx.set(stateKey(store.Record{Event: e}.State(), "").seq(e.Seq), nil)
		tx.ended(store.Delivered, e.Seq, e.ReceivedAt)
	}
	return true
}

// remove deletes every key of a record but the memo of its id.
func (tx *txn) remove(r store.Record) {
	tx.delete(eventKey(r.Event.Seq))
	for _, contact := range r.Event.Contacts {
		tx.delete(contactKey(contact).seq(r.Event.Seq))
	}
	if len(r.Deliveries) == 0 {
		tx.delete(stateKey(r.State(), "").seq(r.Event.Seq))
	}
	for _, d := range r.Deliveries {
		tx.delete(deliveryKey(d.Event.Seq).name(d.Destination))
		tx.leave(d)
	}
}

// ended notes that an event may expire once the lifetime of state has passed since at.
func (tx *txn) ended(state store.State, seq store.Seq, at time.Time) {
	n := len(tx.ends)
	if n == 0 || tx.ends[n-1].state != state || tx.ends[n-1].last.Unix() != at.Unix() {
		tx.ends = append(tx.ends, ends{state: state})
		n++
	}
	e := &tx.ends[n-1]
	e.seqs = e.seqs.Seq(seq)
	if at.After(e.last) {
		e.last = at
	}
}
