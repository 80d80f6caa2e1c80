package pebble

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bawab/bawab/internal/store"
)

// Append implements [store.Log].
func (s *Store) Append(ctx context.Context, events []*store.Event) (int, error) {
	if err := s.space.Load().err; err != nil {
		return 0, err
	}
	fresh := 0
	err := s.write(ctx, func(tx *txn) {
		for _, e := range events {
			if tx.add(e) {
				fresh++
			}
		}
	})
	if err != nil {
		return 0, err
	}
	return fresh, nil
}

// Find implements [store.Log].
func (s *Store) Find(_ context.Context, id string) (r store.Record, err error) {
	found := false
	if err = s.read(func(v *view) { r, found = v.find(id) }); err == nil && !found {
		err = store.ErrNotFound
	}
	return r, err
}

// Replay implements [store.Log].
func (s *Store) Replay(ctx context.Context, replays []store.Replay) (map[store.Seq]int, error) {
	s.history.Lock()
	defer s.history.Unlock()
	records := make([]store.Record, len(replays))
	err := s.Flush(ctx)
	if err == nil {
		err = s.read(func(v *view) {
			for i, replay := range replays {
				records[i], _ = v.record(replay.Seq)
			}
		})
	}
	queued := map[store.Seq]int{}
	if err == nil {
		// The lock must outlast the write, so the caller cannot give up on it.
		err = s.write(context.WithoutCancel(ctx), func(tx *txn) {
			for i, r := range records {
				if r.Event != nil {
					queued[r.Event.Seq] = tx.replay(r, replays[i].Destinations)
				}
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("replay: %w", err)
	}
	return queued, nil
}

// Backlogs implements [store.Log].
func (s *Store) Backlogs(context.Context) ([]store.Backlog, error) {
	var backlogs []store.Backlog
	err := s.read(func(v *view) {
		for _, b := range v.backlogs() {
			if b.Pending > 0 {
				b.Oldest = v.oldest(b.Destination)
			}
			backlogs = append(backlogs, b)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read the backlogs: %w", err)
	}
	return backlogs, nil
}

// oldest returns when the first event that is pending for a destination was received.
func (v *view) oldest(destination string) time.Time {
	q := store.Query{State: store.Pending, Destinations: []string{destination}, Forward: true, Limit: 1}
	for page := (store.Page{More: true}); page.More; q.Cursor = page.Cursor {
		if page = v.list(q); len(page.Records) > 0 {
			return page.Records[0].Event.ReceivedAt
		}
	}
	return time.Time{}
}

// backlogs returns the counts of each destination, in order of name.
func (v *view) backlogs() []store.Backlog {
	t, err := get(v.db, tagged(totalsTag), decodeTotals)
	v.fail(err)
	var backlogs []store.Backlog
	for _, name := range slices.Sorted(maps.Keys(t.backlogs)) {
		backlogs = append(backlogs, t.backlogs[name])
	}
	return backlogs
}
