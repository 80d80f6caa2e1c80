package pebble

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

// A view reads the store as it was at one moment. Its first error is returned
// by close; until then, what could not be read looks absent.
type view struct {
	db *pebble.DB
	progress
	events     *pebble.Iterator
	deliveries *pebble.Iterator // once it is needed
	iters      []*pebble.Iterator
	err        error
}

// progress is how far the store has come. Pebble shows a batch before its sync,
// so a view may hold more.
type progress struct {
	last    store.Seq // the highest seq that is durable and has been offered
	indexed store.Seq // see [totals]
}

func (t totals) progress() progress { return progress{last: t.seq, indexed: t.indexed} }

func (s *Store) progress() progress {
	s.offering.Lock()
	defer s.offering.Unlock()
	return s.published
}

// read calls fn with a view.
func (s *Store) read(fn func(*view)) error {
	p := s.progress()
	s.open.RLock()
	defer s.open.RUnlock()
	if s.db == nil {
		return s.broken
	}
	return readDB(s.db, p, fn)
}

// read calls fn with a view of the store as it was before the batch.
func (tx *txn) read(fn func(*view)) { tx.fail(readDB(tx.db, tx.totals.progress(), fn)) }

func readDB(db *pebble.DB, p progress, fn func(*view)) error {
	events, err := db.NewIter(tagged(eventTag).span())
	if err != nil {
		return err
	}
	v := &view{db: db, progress: p, events: events}
	fn(v)
	for _, iter := range append(v.iters, events) {
		v.fail(iter.Close())
	}
	return v.err
}

func (v *view) fail(err error) {
	if v.err == nil {
		v.err = err
	}
}

// iter returns an iterator over the keys with the prefix, which the view closes.
func (v *view) iter(prefix key) *pebble.Iterator {
	iter, err := v.events.Clone(pebble.CloneOptions{IterOptions: prefix.span()})
	if err != nil {
		panic(err) // only an iterator that is closed cannot be cloned
	}
	v.iters = append(v.iters, iter)
	return iter
}

// eventValue returns the event at seq as it is stored, until the next call, or nil.
func (v *view) eventValue(seq store.Seq) []byte {
	k := eventKey(seq)
	if seq > v.last || !v.events.SeekGE(k) || !bytes.Equal(v.events.Key(), k) {
		v.fail(v.events.Error())
		return nil
	}
	return v.events.Value()
}

func (v *view) decode(seq store.Seq, value []byte) (*store.Event, bool) {
	if value == nil {
		return nil, false
	}
	e, err := codec.DecodeEvent(seq, value)
	v.fail(err)
	return e, err == nil
}

func (v *view) event(seq store.Seq) (*store.Event, bool) { return v.decode(seq, v.eventValue(seq)) }

// record reads the event at seq, and its deliveries.
func (v *view) record(seq store.Seq) (store.Record, bool) {
	e, ok := v.event(seq)
	if !ok {
		return store.Record{}, false
	}
	return v.recordOf(e), v.err == nil
}

func (v *view) recordOf(e *store.Event) store.Record {
	ds := v.saved(e)
	ds = append(ds, untouched(e, ds)...)
	slices.SortFunc(ds, func(a, b store.Delivery) int { return strings.Compare(a.Destination, b.Destination) })
	return store.Record{Event: e, Deliveries: ds}
}

// saved reads the deliveries of e that have a d key.
func (v *view) saved(e *store.Event) (ds []store.Delivery) {
	if v.deliveries == nil {
		v.deliveries = v.iter(tagged(deliveryTag))
	}
	k, iter := deliveryKey(e.Seq), v.deliveries
	for ok := iter.SeekGE(k); ok && bytes.HasPrefix(iter.Key(), k); ok = iter.Next() {
		d, err := codec.DecodeDelivery(e, strings.TrimSuffix(string(iter.Key()[len(k):]), "\x00"), iter.Value())
		v.fail(err)
		ds = append(ds, d)
	}
	v.fail(iter.Error())
	return ds
}

// untouched returns the other deliveries of e, which are as Append made them.
func untouched(e *store.Event, saved []store.Delivery) (ds []store.Delivery) {
	for _, destination := range e.Destinations {
		if _, known := (store.Record{Deliveries: saved}).Delivery(destination); !known {
			ds = append(ds, store.NewDelivery(e, destination))
		}
	}
	return ds
}

// find reads the latest event with the id.
func (v *view) find(id string) (store.Record, bool) {
	m, err := get(v.db, memoKey(store.EventKey(id)), decodeMemo)
	v.fail(err)
	return v.record(m.event)
}
