package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/bawab/bawab/internal/store"
)

// Append implements [store.Log].
func (s *Store) Append(ctx context.Context, events []*store.Event) (int, error) {
	rows := make([]eventRow, len(events))
	for i, e := range events {
		rows[i] = newEventRow(e)
	}
	return s.write(ctx, rows)
}

// Find implements [store.Log].
func (s *Store) Find(ctx context.Context, id string) (store.Record, error) {
	var seq int64
	var records []store.Record
	err := s.scan(ctx, `SELECT coalesce((SELECT seq FROM bawab_memos WHERE key = $1), 0)`, []any{uuid(store.EventKey(id))}, &seq)
	if err == nil {
		records, err = s.records(ctx, []int64{seq})
	}
	switch {
	case err != nil:
		return store.Record{}, fmt.Errorf("find an event: %w", err)
	case len(records) == 0:
		return store.Record{}, store.ErrNotFound
	}
	return records[0], nil
}

// Replay implements [store.Log]. Each event takes a commit of its own.
func (s *Store) Replay(ctx context.Context, replays []store.Replay) (map[store.Seq]int, error) {
	seqs := column(replays, func(r *store.Replay) int64 { return int64(r.Seq) })
	if err := s.flushIf(ctx, func(d settlement) bool { return slices.Contains(seqs, int64(d.Event.Seq)) }); err != nil {
		return nil, fmt.Errorf("replay: %w", err)
	}
	records, err := s.records(ctx, seqs)
	if err != nil {
		return nil, fmt.Errorf("replay: %w", err)
	}
	queued := map[store.Seq]int{}
	for _, replay := range replays {
		i := slices.IndexFunc(records, func(r store.Record) bool { return r.Event.Seq == replay.Seq })
		if i < 0 {
			continue
		}
		n, err := s.replay(ctx, records[i], replay.Destinations)
		if err != nil {
			return nil, fmt.Errorf("replay: %w", err)
		} else if n != nil {
			queued[replay.Seq] = *n
		}
	}
	return queued, nil
}

// replay returns how many deliveries it queued, or nil if the event has gone.
func (s *Store) replay(ctx context.Context, r store.Record, destinations []string) (queued *int, err error) {
	ds := r.Replayable(destinations)
	if len(ds) == 0 {
		return new(0), nil
	}
	defer s.pollSoon.Store(true)
	err = s.scan(ctx, `CALL bawab_replay($1, $2, $3, $4, NULL)`, []any{
		int64(r.Event.Seq), int64(r.Event.Line),
		column(ds, func(d *store.Delivery) string { return d.Destination }),
		column(ds, func(d *store.Delivery) []byte { return progress(d.Replayed(0)) }),
	}, &queued)
	return queued, err
}

// Backlogs implements [store.Log].
func (s *Store) Backlogs(ctx context.Context) ([]store.Backlog, error) {
	backlogs, err := collect(ctx, s, func(row pgx.CollectableRow) (b store.Backlog, err error) {
		var oldest *time.Time
		if err = row.Scan(&b.Destination, &b.Pending, &b.Dead, &oldest); oldest != nil {
			b.Oldest = oldest.UTC()
		}
		return b, err
	}, `
		SELECT destination, pending, dead,
			CASE WHEN pending > 0 THEN (SELECT received_at FROM bawab_queue WHERE destination = d.destination ORDER BY seq LIMIT 1) END
		FROM bawab_destinations d,
			LATERAL (SELECT count(*) AS dead FROM bawab_ends WHERE state = 'dead' AND destination = d.destination) e
		WHERE pending + dead > 0 ORDER BY destination`)
	if err != nil {
		return nil, fmt.Errorf("read the backlogs: %w", err)
	}
	return backlogs, nil
}

// setMemo replaces a memo, or with a WHERE after it only one that has run out.
const setMemo = `
	INSERT INTO bawab_memos AS m (key, until, review, value) VALUES ($1, $2, $2, $3)
	ON CONFLICT (key) DO UPDATE SET until = $2, review = $2, value = $3`

// Claim implements [store.Memos].
func (s *Store) Claim(ctx context.Context, m store.Memo) (held []byte, won bool, err error) {
	err = s.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		for {
			tag, err := conn.Exec(ctx, setMemo+` WHERE m.until <= now()`, uuid(m.Key), m.Until.Truncate(time.Second), m.Value)
			if held, won = m.Value, tag.RowsAffected() == 1; won || err != nil {
				return err
			}
			err = conn.QueryRow(ctx, `SELECT value FROM bawab_memos WHERE key = $1 AND until > now()`, uuid(m.Key)).Scan(&held)
			if !errors.Is(err, pgx.ErrNoRows) { // else it was freed in between
				return err
			}
		}
	})
	if err != nil {
		return nil, false, fmt.Errorf("write to PostgreSQL: %w", err)
	}
	return held, won, nil
}

// Put implements [store.Memos].
func (s *Store) Put(ctx context.Context, m store.Memo) error {
	return s.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, setMemo, uuid(m.Key), m.Until.Truncate(time.Second), m.Value)
		return err
	})
}
