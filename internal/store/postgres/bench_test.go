//go:build outside

package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bawab/bawab/internal/admin/admintest"
	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/postgres/pgtest"
	"github.com/bawab/bawab/internal/store/storetest"
)

// An instantApp accepts each delivery as soon as it is offered.
type instantApp struct {
	storetest.Consumer
	store *Store
	count *atomic.Int64
}

func (a *instantApp) Offer(ds []store.Delivery) {
	for _, d := range ds {
		a.store.Settle(storetest.Accepted(d, time.Now()))
	}
	a.count.Add(int64(len(ds)))
}

// BenchmarkThroughput has 64 writers append one event at a time, each of which is then settled.
func BenchmarkThroughput(b *testing.B) {
	for _, c := range []struct{ nodes, keys int }{{1, 0}, {2, 0}, {3, 0}, {1, 5_000_000}} {
		b.Run(fmt.Sprintf("nodes=%d/keys=%d", c.nodes, c.keys), func(b *testing.B) {
			url := newDatabase(b)
			var appended, settled atomic.Int64
			var nodes []node
			for range c.nodes {
				s, err := Open(b.Context(), url, Options{})
				check(b, err)
				defer s.Close()
				s.Attach(&instantApp{store: s, count: &settled})
				nodes = append(nodes, node{Store: s})
			}
			check(b, pgtest.Remember(b.Context(), url, c.keys))
			awaitShares(b, nodes...)
			body := make([]byte, 1100)

			b.ResetTimer()
			var wg sync.WaitGroup
			for w := range 64 {
				wg.Go(func() {
					for i := appended.Add(1); i <= int64(b.N); i = appended.Add(1) {
						user := rand.N(1000)
						e := newEvent(fmt.Sprint(i), user%partitions)
						e.Contacts, e.Line, e.Body = []string{fmt.Sprint("SA.", user), fmt.Sprint(user)}, e.Line+uint64(user), body
						if _, err := nodes[w%c.nodes].Append(b.Context(), []*store.Event{e}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			wg.Wait()
			storetest.Eventually(b, "all is settled", func() bool { return settled.Load() == int64(b.N) })
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// BenchmarkLookUp reads a store of a million events and reports its size, then replays and erases some.
func BenchmarkLookUp(b *testing.B) {
	const events = 1_000_000
	url := newDatabase(b)
	s, err := Open(b.Context(), url, Options{})
	check(b, err)
	defer s.Close()
	s.Attach(deaf{&storetest.Consumer{}})
	awaitShares(b, node{Store: s})
	history := admintest.Fill(b, s, events)
	check(b, pgtest.Exec(b.Context(), url, "VACUUM ANALYZE"))
	for _, table := range []string{"bawab_events", "bawab_contacts", "bawab_ends", "bawab_memos"} {
		var size int
		check(b, s.scan(b.Context(), `SELECT pg_total_relation_size($1::text)`, []any{table}, &size))
		b.Logf("%s: %d bytes an event", table, size/events)
	}

	list := func(q store.Query) func(context.Context) error {
		q.Limit = 50
		return func(ctx context.Context) error { _, err := s.List(ctx, q); return err }
	}
	noon := time.Now().Add(-12 * time.Hour)
	for name, read := range map[string]func(context.Context) error{
		"id":           func(ctx context.Context) error { _, err := s.Find(ctx, history.ID); return err },
		"backlogs":     func(ctx context.Context) error { _, err := s.Backlogs(ctx); return err },
		"expire":       func(ctx context.Context) error { return s.Expire(ctx, time.Now(), 72*time.Hour) },
		"newest":       list(store.Query{}),
		"contact":      list(store.Query{Contact: history.Contact}),
		"busy-contact": list(store.Query{Contact: history.BusyContact}),
		"pending":      list(store.Query{State: store.Pending}),
		"dead":         list(store.Query{State: store.Dead}),
		"unrouted":     list(store.Query{State: store.Unrouted}),
		"hour":         list(store.Query{Since: noon, Until: noon.Add(time.Hour)}),
		"absent-text":  list(store.Query{Text: "absent"}),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check(b, read(b.Context()))
			}
		})
	}

	// These change the store, so each is timed once.
	dead, err := s.List(b.Context(), store.Query{State: store.Dead, Forward: true, Limit: 1000})
	check(b, err)
	var replays []store.Replay
	var seqs []store.Seq
	for _, r := range dead.Records {
		replays, seqs = append(replays, store.Replay{Seq: r.Event.Seq, Destinations: r.Event.Destinations}), append(seqs, r.Event.Seq)
	}
	start := time.Now()
	queued, err := s.Replay(b.Context(), replays)
	check(b, err)
	fmt.Printf("replayed %d events in %v\n", len(queued), time.Since(start))
	start = time.Now()
	erased, err := s.Erase(b.Context(), seqs)
	check(b, err)
	fmt.Printf("erased %v in %v\n", erased, time.Since(start))
}

// deaf keeps no offers.
type deaf struct{ store.Consumer }

func (deaf) Offer([]store.Delivery) {}
