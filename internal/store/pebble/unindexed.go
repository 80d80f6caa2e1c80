package pebble

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bawab/bawab/internal/store"
)

// A new delivery is indexed once it is this old, or this many seqs behind. That
// bounds what Open, and a search for pending deliveries, must read.
const (
	maxUnindexedAge  = time.Second
	maxUnindexedSeqs = 8192
)

// An arrival is a pending delivery that is still as Append made it, and has no
// q or s key. Nearly every delivery ends within milliseconds, and so never needs them.
type arrival struct {
	seq         store.Seq
	line        uint64
	destination string
	at          time.Time
	gone        bool // settled or erased since
}

// arrivals are in order of seq.
type arrivals []arrival

func (a *arrivals) add(d store.Delivery, at time.Time) {
	*a = append(*a, arrival{seq: d.Event.Seq, line: d.Line.Hash, destination: d.Destination, at: at})
}

// take removes d, and reports whether it was there.
func (a arrivals) take(d store.Delivery) bool {
	i, _ := slices.BinarySearchFunc(a, d.Event.Seq, func(a arrival, seq store.Seq) int { return cmp.Compare(a.seq, seq) })
	for ; i < len(a) && a[i].seq == d.Event.Seq; i++ {
		if !a[i].gone && a[i].destination == d.Destination {
			a[i].gone = true
			return true
		}
	}
	return false
}

// indexArrivals gives their keys to the arrivals that have waited too long, or
// to all if the queue is being read, and moves the totals' mark past them.
func (tx *txn) indexArrivals() {
	all := tx.indexAll || tx.now.Sub(*tx.queueRead.Load()) < maxUnindexedAge
	tx.totals.indexed = tx.totals.seq
	for ; len(tx.arrivals) > 0; tx.arrivals = tx.arrivals[1:] {
		switch a := tx.arrivals[0]; {
		case a.gone:
		case all, tx.now.Sub(a.at) > maxUnindexedAge, tx.totals.seq-a.seq >= maxUnindexedSeqs:
			tx.index(store.NewDelivery(&store.Event{Seq: a.seq, Line: a.line}, a.destination), false)
		default:
			tx.totals.indexed = a.seq - 1
			return
		}
	}
}

// arrivals finds them again, after the database has been opened. They have no
// time, so the first batch indexes them.
func (v *view) arrivals() (found arrivals) {
	for seq := v.indexed + 1; seq <= v.last; seq++ {
		if e, ok := v.event(seq); ok {
			for _, d := range untouched(e, v.saved(e)) {
				found.add(d, time.Time{})
			}
		}
	}
	return found
}

// readQueue calls fn with a view whose index has every delivery that has been
// offered, and every settlement that concerns the reader. It waits for a batch
// only if that is not so yet, or if so many settlements wait that the disk must
// be stalled and delivery had better pause.
func (s *Store) readQueue(ctx context.Context, concerns func(store.Delivery) bool, fn func(*view)) error {
	s.queueRead.Store(new(time.Now())) // one read is seldom the last
	if p := s.progress(); p.indexed < p.last || s.waiting(concerns) {
		if err := s.write(ctx, func(tx *txn) { tx.indexAll = true }); err != nil {
			return err
		}
	}
	return s.read(fn)
}
