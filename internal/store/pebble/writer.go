package pebble

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

const (
	// spacing is the least time from the start of a batch that callers shared to
	// the next. A fast disk would otherwise be synced for nearly every event of a
	// steady stream, which keeps it and the processors too busy to answer promptly.
	// A caller that is alone has nobody to wait for.
	spacing = 500 * time.Microsecond
	// settleDelay is how long a settlement waits for a batch to ride along with.
	settleDelay = 20 * time.Millisecond
	maxSettled  = 8192
	// reopenEvery spaces the tries to open a database that has failed.
	reopenEvery = time.Second
	// measureEvery is how many bytes are written between looks at the free space.
	measureEvery = 1 << 20
)

// A group is the changes that share one batch, one sync and so one result.
type group struct {
	changes []func(*txn)
	done    chan struct{}
	err     error
}

func newGroup() *group { return &group{done: make(chan struct{})} }

// write has the writer run change, and returns once it is durable. After an
// error change may still run, so what it captures must be left alone.
func (s *Store) write(ctx context.Context, change func(*txn)) error {
	stall := s.disk.stall.Load()
	if err := stall.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return store.ErrClosed
	}
	g := s.next
	g.changes = append(g.changes, change)
	first := len(g.changes) == 1
	s.mu.Unlock()
	if first {
		s.wakeWriter()
	}
	select {
	case <-g.done:
		return g.err
	case <-stall.begun:
		return stall.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Store) wakeWriter() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// A writer is the state of the goroutine that writes.
type writer struct {
	*Store
	totals   totals
	arrivals arrivals
	// erased are events whose deliveries may still be settled, which must not
	// bring them back. Each has the number of the commit that erases it.
	erased map[store.Seq]uint64
	// doubted is how many settlements were in a batch whose sync failed.
	doubted    int
	reopened   time.Time
	unmeasured int

	// The rest is for the batch in hand, and is kept for its room.
	memos    map[store.Key]memo
	sections [len(changingTags)]pebble.Batch
	// scratch stays empty: values are built on it, and copied at once.
	scratch codec.Value
}

func (w *writer) run() {
	defer close(w.stopped)
	for range w.wake {
		runtime.Gosched() // so that the requests that are ready to run join this batch
		w.mu.Lock()
		g, closed := w.next, w.closed
		w.next = newGroup()
		w.mu.Unlock()

		began, done := time.Now(), w.disk.watch()
		g.err = w.commit(g.changes)
		done()
		close(g.done)
		if closed {
			return
		}
		if len(g.changes) > 1 {
			time.Sleep(spacing - time.Since(began))
		}
	}
}

// commit writes the changes, then the settlements that wait, as one batch.
func (w *writer) commit(changes []func(*txn)) error {
	if w.db == nil {
		if time.Since(w.reopened) < reopenEvery {
			return w.broken
		}
		if err := w.reopen(); err != nil {
			return err
		}
	}
	w.mu.Lock()
	settled := w.settled
	w.mu.Unlock()

	tx := w.begin()
	for _, change := range changes {
		change(tx)
	}
	for _, d := range settled {
		tx.settle(d)
	}
	size, err := tx.commit()
	if err != nil {
		// Pebble takes no more writes after a failed one, and only opening it
		// again tells whether this batch was kept.
		err = fmt.Errorf("write to the store: %w", err)
		w.log.Error("the store failed; events are refused until it has been reopened", "error", err)
		w.doubted = len(settled)
		w.open.Lock()
		defer w.open.Unlock()
		_ = w.closeDB(err) // it repeats the failure
		return err
	}
	w.totals = tx.totals
	w.dropSettled(len(settled))
	w.publish(tx.offers)
	if w.unmeasured += size; w.unmeasured >= measureEvery {
		w.unmeasured = 0
		w.measure(w.space.Load().spent)
	}
	if tx.reopen {
		return w.reopen()
	}
	return nil
}

// dropSettled forgets the first n settlements, which are durable.
func (w *writer) dropSettled(n int) {
	if n == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.settled = slices.Delete(w.settled, 0, n); len(w.settled) > 0 {
		w.settleTimer.Reset(settleDelay)
	}
}

// publish offers what a commit queued, and lets readers see the commit.
func (w *writer) publish(offers []store.Delivery) {
	w.offering.Lock()
	defer w.offering.Unlock()
	if w.consumer != nil && len(offers) > 0 {
		w.consumer.Offer(offers)
	}
	w.published = w.totals.progress()
}

// reopen closes the database and opens it again. That recovers from a failed
// write, and deletes the logs that Pebble keeps for reuse.
func (w *writer) reopen() error {
	w.open.Lock()
	w.reopened = time.Now()
	_ = w.closeDB(nil) // every batch was synced, so opening is the test that counts
	before := w.totals.commit
	if err := w.openDB(); err != nil {
		w.broken = fmt.Errorf("reopen the store: %w", err)
		w.open.Unlock()
		return w.broken
	}
	maps.DeleteFunc(w.erased, func(_ store.Seq, commit uint64) bool { return commit > w.totals.commit })
	w.open.Unlock()

	if w.totals.commit > before { // the batch that failed is there after all, and was never offered
		w.dropSettled(w.doubted)
		w.offering.Lock()
		defer w.offering.Unlock()
		if w.published = w.totals.progress(); w.consumer != nil {
			w.consumer.Rescan()
		}
	}
	return nil
}
