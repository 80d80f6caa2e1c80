package pebble

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

const (
	// A page ends after looking at this many events, or bytes of them.
	pageEvents = 10_000
	pageBytes  = 32 << 20

	// timeSlack is how far from its place in time an event is still found: those
	// received together may commit in another order.
	timeSlack = 2048
)

// List implements [store.Log].
func (s *Store) List(_ context.Context, q store.Query) (page store.Page, err error) {
	if err := s.read(func(v *view) { page = v.list(q) }); err != nil {
		return store.Page{}, fmt.Errorf("list events: %w", err)
	}
	return page, nil
}

func (v *view) list(q store.Query) store.Page {
	low, high := v.bounds(q)
	page := store.Page{Cursor: q.Cursor}
	var indexes []*index
	for _, prefix := range v.indexes(q) {
		indexes = append(indexes, newIndex(v.iter(prefix), prefix, low, high, q.Forward))
	}
	if q.State == store.Pending && q.Contact == "" { // the latest may have no s key
		indexes = append(indexes, newIndex(v.iter(tagged(eventTag)), tagged(eventTag), max(low, v.indexed+1), high, q.Forward))
	}
	for seen, size := 0, 0; ; seen++ {
		x := nearest(indexes)
		if x == nil {
			if q.Forward {
				page.Cursor = max(page.Cursor, high)
			}
			return page
		}
		if page.More = len(page.Records) >= q.Limit || seen >= pageEvents || size >= pageBytes; page.More {
			return page
		}
		page.Cursor = x.seq()
		value := v.eventUnder(x)
		size += len(value)
		if r, ok := v.match(q, page.Cursor, value); ok {
			page.Records = append(page.Records, r)
		}
		for _, x := range indexes {
			x.pass(page.Cursor)
		}
	}
}

// eventUnder returns the event, as it is stored, where an index stands.
func (v *view) eventUnder(x *index) []byte {
	if x.iter.Key()[0] == eventTag {
		return x.iter.Value()
	}
	return v.eventValue(x.seq())
}

// match returns the record of a stored event if q selects it. A search passes
// over nearly all, so it reads no more of one than it takes to tell.
func (v *view) match(q store.Query, seq store.Seq, value []byte) (store.Record, bool) {
	if !bytes.Contains(value, []byte(q.Text)) {
		return store.Record{}, false
	}
	e, ok := v.decode(seq, value)
	if !ok || !q.MatchEvent(e) {
		return store.Record{}, false
	}
	r := v.recordOf(e)
	return r, q.Match(r)
}

// bounds returns the lowest and the highest seq that q can select.
func (v *view) bounds(q store.Query) (low, high store.Seq) {
	low, high = 1, v.last
	if !q.Since.IsZero() {
		low = max(v.firstAt(q.Since), timeSlack+1) - timeSlack
	}
	if !q.Until.IsZero() {
		high = min(high, v.firstAt(q.Until)+timeSlack)
	}
	if q.Forward {
		low = max(low, q.Cursor+1)
	} else if q.Cursor != 0 {
		high = min(high, q.Cursor-1)
	}
	return low, high
}

// firstAt finds, by bisection, the first seq whose event was not received before t.
func (v *view) firstAt(t time.Time) store.Seq {
	return store.Seq(sort.Search(int(v.last)+1, func(i int) bool {
		return !v.events.SeekGE(eventKey(store.Seq(i))) || !(&codec.Decoder{Rest: v.events.Value()}).Time().Before(t)
	}))
}

// indexes returns the narrowest prefixes whose keys go on with the seq of every event that q selects.
func (v *view) indexes(q store.Query) []key {
	switch {
	case q.Contact != "":
		return []key{contactKey(q.Contact)}
	case q.State == store.Unrouted || q.State == store.Sent:
		return []key{stateKey(q.State, "")}
	case q.State == store.Pending || q.State == store.Dead:
		var prefixes []key
		for _, b := range v.backlogs() {
			if len(q.Destinations) == 0 || slices.Contains(q.Destinations, b.Destination) {
				prefixes = append(prefixes, stateKey(q.State, b.Destination))
			}
		}
		return prefixes
	default:
		return []key{tagged(eventTag)}
	}
}

// An index walks the seqs that follow a prefix.
type index struct {
	iter    *pebble.Iterator
	offset  int
	forward bool
}

func newIndex(iter *pebble.Iterator, prefix key, low, high store.Seq, forward bool) *index {
	iter.SetBounds(slices.Clone(prefix).seq(low), slices.Clone(prefix).seq(max(low, high+1)))
	if forward {
		iter.First()
	} else {
		iter.Last()
	}
	return &index{iter: iter, offset: len(prefix), forward: forward}
}

// seq returns where the index stands, or zero at its end.
func (x *index) seq() store.Seq {
	if !x.iter.Valid() {
		return 0
	}
	return key(x.iter.Key()).seqAt(x.offset)
}

// pass moves the index past seq, if it stands there.
func (x *index) pass(seq store.Seq) {
	switch {
	case x.seq() != seq:
	case x.forward:
		x.iter.Next()
	default:
		x.iter.Prev()
	}
}

// nearest returns the index whose seq comes next, or nil if all are at their end.
func nearest(indexes []*index) (next *index) {
	for _, x := range indexes {
		if seq := x.seq(); seq != 0 && (next == nil || x.forward == (seq < next.seq())) {
			next = x
		}
	}
	return next
}
