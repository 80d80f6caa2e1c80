package pebble

import (
	"context"
	"fmt"
	"slices"

	"github.com/bawab/bawab/internal/store"
)

// eraseChunk bounds the events that one batch erases, and so how long it holds up intake.
const eraseChunk = 256

// Erase implements [store.Log]. It rewrites the tables that held the events, those
// that hold expired ones, and the index of contacts.
func (s *Store) Erase(ctx context.Context, seqs []store.Seq) (store.Erased, error) {
	s.history.Lock()
	defer s.history.Unlock()
	// Half an erasure would leave the text on the disk, where no second one finds it.
	ctx = context.WithoutCancel(ctx)

	erased, lines := store.Erased{}, map[uint64]bool{}
	if err := s.Flush(ctx); err != nil {
		return nil, fmt.Errorf("erase: %w", err)
	}
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(seqs))), eraseChunk) {
		if err := s.write(ctx, func(tx *txn) { tx.erase(chunk, erased, lines) }); err != nil {
			return nil, fmt.Errorf("erase: %w", err)
		}
	}
	s.forget(ctx, func(l store.Line) bool { return lines[l.Hash] })
	if err := s.purge(ctx); err != nil {
		return nil, fmt.Errorf("erase from the disk: %w", err)
	}
	return erased, nil
}

// erase removes events, counts them, and adds the lines where they were pending.
func (tx *txn) erase(seqs []store.Seq, counts store.Erased, lines map[uint64]bool) {
	tx.read(func(v *view) {
		for _, seq := range seqs {
			r, ok := v.record(seq)
			if !ok {
				continue
			}
			tx.remove(r)
			counts[r.State()]++
			if (store.Query{State: store.Pending}).Match(r) {
				tx.erased[seq], lines[r.Event.Line] = tx.totals.commit+1, true
			}
		}
	})
}

// purge rids the files of all that has been deleted. Compaction rewrites the
// tables, and reopening deletes the logs.
func (s *Store) purge(ctx context.Context) error {
	if err := s.Flush(ctx); err != nil { // the last settlements of the erased events
		return err
	}
	if err := s.compact(ctx, tagged(contactTag), tagged(eventTag).end()); err != nil {
		return err
	}
	return s.write(ctx, func(tx *txn) {
		clear(tx.erased)
		tx.reopen = true
	})
}

func (s *Store) compact(ctx context.Context, from, to key) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.db == nil {
		return s.broken
	}
	return s.db.Compact(ctx, from, to, true) // each run of overlapping tables apart
}
