package pebble

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

// Attach implements [store.Queue].
func (s *Store) Attach(c store.Consumer) {
	s.offering.Lock()
	defer s.offering.Unlock()
	s.consumer = c
	c.Rescan()
}

// forget has the consumer drop the lines that match.
func (s *Store) forget(ctx context.Context, match func(store.Line) bool) {
	s.offering.Lock()
	c := s.consumer
	s.offering.Unlock()
	if c != nil {
		c.Forget(ctx, match)
	}
}

// Holds implements [store.Queue]: the one node holds every line.
func (s *Store) Holds(store.Line) bool { return true }

// Heads implements [store.Queue].
func (s *Store) Heads(ctx context.Context, destination string, from store.Line, limit int) ([]store.Head, error) {
	var heads []store.Head
	concerns := func(d store.Delivery) bool { return d.Destination == destination }
	err := s.readQueue(ctx, concerns, func(v *view) {
		prefix := queueKey(destination)
		iter := v.iter(prefix)
		for ok := iter.SeekGE(queueKey(destination).line(from)); ok && len(heads) < limit; {
			k, d := key(iter.Key()), codec.Decoder{Rest: iter.Value()}
			line := store.Line{Hash: k.numberAt(len(prefix)), Aside: k.seqAt(len(prefix) + 8)}
			head := store.Head{Line: line}
			if d.Seq(); len(d.Rest) > 0 {
				head.Due = d.Time()
			}
			heads = append(heads, head)
			v.fail(d.Err)
			ok = iter.SeekGE(queueKey(destination).line(line).seq(math.MaxUint64))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("list the backlog: %w", err)
	}
	return heads, nil
}

// Load implements [store.Queue].
func (s *Store) Load(ctx context.Context, destination string, line store.Line, after store.Seq, maxBytes int) (ds []store.Delivery, more bool, err error) {
	concerns := func(d store.Delivery) bool {
		return d.Line.Hash == line.Hash && d.Place > after && d.Destination == destination
	}
	err = s.readQueue(ctx, concerns, func(v *view) {
		prefix := queueKey(destination).line(line)
		iter := v.iter(prefix)
		ok := iter.SeekGE(queueKey(destination).line(line).seq(after + 1))
		for size := 0; ok && key(iter.Key()).seqAt(len(prefix)) <= v.indexed; ok = iter.Next() {
			if more = len(ds) > 0 && size >= maxBytes; more {
				return
			}
			d, found := v.pending(destination, iter.Value())
			if !found {
				v.fail(codec.ErrCorrupt)
				return
			}
			ds = append(ds, d)
			size += len(d.Event.Body)
		}
	})
	if err != nil {
		return nil, false, fmt.Errorf("read the backlog: %w", err)
	}
	return ds, more, nil
}

// pending reads the delivery that the value of a q key stands for.
func (v *view) pending(destination string, value []byte) (store.Delivery, bool) {
	d := codec.Decoder{Rest: value}
	seq := d.Seq()
	if len(d.Rest) > 0 {
		r, _ := v.record(seq)
		return r.Delivery(destination)
	}
	e, ok := v.event(seq)
	if !ok {
		return store.Delivery{}, false
	}
	return store.NewDelivery(e, destination), true
}

// Settle implements [store.Queue].
func (s *Store) Settle(ds ...store.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.settled) == 0 {
		s.settleTimer.Reset(settleDelay)
	}
	s.settled = append(s.settled, ds...)
}

// Flush implements [store.Queue].
func (s *Store) Flush(ctx context.Context) error { return s.write(ctx, func(*txn) {}) }

// waiting reports whether a settlement that is not durable yet concerns a reader.
func (s *Store) waiting(concerns func(store.Delivery) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.settled) > maxSettled || slices.ContainsFunc(s.settled, concerns)
}
