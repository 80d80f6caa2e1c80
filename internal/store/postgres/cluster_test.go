//go:build outside

package postgres

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/postgres/pgtest"
	"github.com/bawab/bawab/internal/store/storetest"
)

func TestNodesThatStartTogetherShareTheLines(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	nodes := make([]node, 5)
	var wg sync.WaitGroup
	for i := range nodes {
		wg.Go(func() { nodes[i] = startNode(t, url) })
	}
	if wg.Wait(); t.Failed() {
		return
	}
	for len(nodes) > 0 {
		awaitShares(t, nodes...)
		check(t, nodes[0].Close())
		nodes = nodes[1:]
	}
}

func TestEachDeliveryIsOfferedOnceToItsHolderInOrder(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	nodes := []node{startNode(t, url), startNode(t, url), startNode(t, url)}
	awaitShares(t, nodes...)

	const n = 300
	var fresh atomic.Int64
	var wg sync.WaitGroup
	for _, writer := range append(nodes, nodes...) {
		wg.Go(func() {
			for i := range n {
				added, err := writer.Append(t.Context(), []*store.Event{newEvent(fmt.Sprint(i), i%partitions)})
				if fresh.Add(int64(added)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	offered := func() (sum int) {
		for _, n := range nodes {
			sum += len(n.consumer.Offers())
		}
		return sum
	}
	storetest.Eventually(t, "all is offered", func() bool { return offered() >= n })
	if fresh.Load() != n || offered() != n {
		t.Errorf("%d events were new and %d offered, want %d", fresh.Load(), offered(), n)
	}
	for _, holder := range nodes {
		offers := holder.consumer.Offers()
		for i, d := range offers {
			if !holder.Holds(d.Line) || i > 0 && d.Place <= offers[i-1].Place {
				t.Fatalf("offer %d is out of order, or on another node's line: %+v", i, d)
			}
		}
		heads, err := holder.Heads(t.Context(), "app", store.Line{}, 100)
		if err != nil || len(heads) != holder.held().len() || slices.ContainsFunc(heads, func(h store.Head) bool { return !holder.Holds(h.Line) }) {
			t.Errorf("a node that holds %d lines lists %v (%v)", holder.held().len(), heads, err)
		}
	}
	if ds, _, err := nodes[0].Load(t.Context(), "app", nodes[1].consumer.Offers()[0].Line, 0, 1<<20); err != nil || len(ds) > 0 {
		t.Errorf("loaded %d deliveries of another node's line (%v)", len(ds), err)
	}
}

func TestANodeFarBehindRescans(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	holder := startNode(t, url)
	awaitShares(t, holder)
	other, err := Open(t.Context(), url, Options{})
	check(t, err)
	defer other.Close()
	rescans := holder.consumer.Rescans()
	var events []*store.Event
	for i := range 3 {
		events = append(events, newEvent(fmt.Sprint(i), 0))
		events[i].Body = make([]byte, tailBytes/2)
	}
	add(t, other, events...)
	storetest.Eventually(t, "the holder rescans", func() bool { return holder.consumer.Rescans() > rescans })
	if ds, more, err := holder.Load(t.Context(), "app", store.Line{}, events[1].Seq, 1); err != nil || len(ds) != 1 || more {
		t.Errorf("loaded %d deliveries, more %v (%v); want the one that was not offered", len(ds), more, err)
	}
}

func TestHandoverWaitsForRequestsUnderWay(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	var first node
	e, forgetting, answered := newEvent("e", 0), make(chan struct{}), make(chan struct{})
	request := sync.OnceFunc(func() {
		close(forgetting)
		select {
		case <-answered:
		case <-t.Context().Done():
		}
		first.Settle(storetest.Accepted(store.NewDelivery(e, "app"), time.Now()))
	})
	first = startNodeWith(t, url, Options{}, &storetest.Consumer{OnForget: func(func(store.Line) bool) { request() }})
	awaitShares(t, first)
	add(t, first, e)

	second := startNode(t, url)
	<-forgetting
	time.Sleep(3 * leaseTime / 20) // some beats
	if first.Holds(store.Line{}) || second.Holds(store.Line{}) {
		t.Fatal("a line is held while it drains")
	}
	close(answered)
	storetest.Eventually(t, "the second node holds the line", func() bool { return second.Holds(store.Line{}) })
	wantState(t, second, "e", store.Delivered)
}

func TestASilentNodeStopsBeforeAnotherStartsAndIsFenced(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	cable, short := newCable(t, url), Options{lease: 4 * time.Second}
	silent, other := startNodeWith(t, cable.url, short, &storetest.Consumer{}), startNodeWith(t, url, short, &storetest.Consumer{})
	awaitShares(t, silent, other)
	e := newEvent("e", aPartitionOf(silent))
	line := store.Line{Hash: e.Line}
	add(t, silent, e)

	restore := cable.silence(t)
	storetest.Eventually(t, "the other node holds the line", func() bool { return other.Holds(line) })
	if silent.Holds(line) {
		t.Fatal("two nodes hold one line")
	}
	silent.Settle(storetest.Died(store.NewDelivery(e, "app"), time.Now()))
	restore()
	awaitShares(t, silent, other)
	check(t, silent.Flush(t.Context()))
	wantState(t, other, "e", store.Pending)
}

// The server commits a plain statement only at the Sync message that follows it.
func TestANodeFrozenWithinAWriteHoldsNoLock(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	other := startNode(t, url)
	config, err := parseURL(url)
	check(t, err)
	frozen, err := connect(t.Context(), config.ConnConfig)
	check(t, err)
	defer hangUp(frozen)
	wire := frozen.PgConn().Frontend()
	wire.Send(&pgproto3.Parse{Query: `CALL bawab_commit('1 day', ARRAY[gen_random_uuid()], ARRAY[now()], '{0}', ARRAY['{}'], ARRAY[''::bytea],
		'{1}', '{parked}', ARRAY[''], NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`})
	wire.Send(&pgproto3.Bind{})
	wire.Send(&pgproto3.Execute{})
	check(t, wire.Flush())
	storetest.Eventually(t, "the frozen node's write is committed", func() bool {
		var seq int
		return other.scan(t.Context(), `SELECT seq FROM bawab_head FOR UPDATE`, nil, &seq) == nil && seq == 1
	})
}

func TestEraseAndReplayReachTheHolder(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	holder, other := startNode(t, url), startNode(t, url)
	awaitShares(t, holder, other)
	// The first node has given up, and so forgotten, none of those that it still holds.
	e := newEvent("e", partitions-1)
	line := store.Line{Hash: e.Line}
	if !holder.Holds(line) {
		holder, other = other, holder
	}
	add(t, other, e)
	holder.Settle(storetest.Died(store.NewDelivery(e, "app"), time.Now()))
	check(t, holder.Flush(t.Context()))

	if n, err := other.Replay(t.Context(), []store.Replay{{Seq: e.Seq, Destinations: []string{"app"}}}); err != nil || n[e.Seq] != 1 {
		t.Fatalf("replayed %v: %v", n, err)
	}
	storetest.Eventually(t, "the holder is offered the replay", func() bool {
		return slices.ContainsFunc(holder.consumer.Offers(), func(d store.Delivery) bool { return d.Place > e.Seq && len(d.Attempts) == 1 })
	})
	if holder.consumer.Forgot(line) {
		t.Fatal("the holder forgot the line too soon for the test to tell")
	}
	_, err := other.Erase(t.Context(), []store.Seq{e.Seq})
	check(t, err)
	if !holder.consumer.Forgot(line) {
		t.Error("Erase returned while the holder had the line in memory")
	}
	awaitShares(t, holder, other)
}

func TestExchange(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	a, b := startNode(t, url), startNode(t, url)
	hears := func(n node, own string, want ...[]byte) func() bool {
		return func() bool {
			got, err := n.Exchange(t.Context(), []byte(own))
			return err == nil && reflect.DeepEqual(got, want)
		}
	}
	_, err := b.Exchange(t.Context(), []byte("b"))
	check(t, err)
	storetest.Eventually(t, "a hears of b", hears(a, "a", []byte("b")))
	storetest.Eventually(t, "b hears of a", hears(b, "b", []byte("a")))
	check(t, b.Close())
	storetest.Eventually(t, "a is alone", hears(a, "a"))
}

func TestOutageLongerThanTheLease(t *testing.T) {
	t.Parallel()
	database, url := pgtest.New(t)
	short := Options{lease: 4 * time.Second}
	a, b := startNodeWith(t, url, short, &storetest.Consumer{}), startNodeWith(t, url, short, &storetest.Consumer{})
	awaitShares(t, a, b)
	ours, theirs := newEvent("ours", aPartitionOf(a)), newEvent("theirs", aPartitionOf(b))
	add(t, a, ours, theirs)

	database.Crash()
	storetest.Eventually(t, "the node is unhealthy", func() bool { return a.Health(t.Context()).Err != nil })
	if _, err := a.Append(t.Context(), []*store.Event{newEvent("refused", 0)}); err == nil {
		t.Fatal("an event was taken with no database")
	}
	a.Settle(storetest.Accepted(store.NewDelivery(ours, "app"), time.Now()))
	b.Settle(storetest.Accepted(store.NewDelivery(theirs, "app"), time.Now()))
	time.Sleep(short.lease)
	if a.held()|b.held() != 0 {
		t.Fatal("a lease that was not renewed is still held")
	}

	check(t, database.Resume())
	awaitShares(t, a, b)
	check(t, a.Health(t.Context()).Err)
	add(t, a, newEvent("refused", 0))
	wantState(t, a, "ours", store.Delivered)
	wantState(t, a, "theirs", store.Delivered)
}

// A replica that was behind is played by rewinding the tables across a restart.
func TestFailoverThatLosesCommits(t *testing.T) {
	t.Parallel()
	database, url := pgtest.New(t)
	cable := newCable(t, url)
	n := startNode(t, cable.url)
	awaitShares(t, n)
	lost := newEvent("lost", 0)
	add(t, n, lost, newEvent("lost too", 0))

	restore := cable.silence(t)
	database.Crash()
	check(t, database.Resume())
	check(t, pgtest.Exec(t.Context(), url, `DELETE FROM bawab_queue; TRUNCATE bawab_events, bawab_contacts, bawab_memos; UPDATE bawab_head SET seq = 0`))
	other, err := Open(t.Context(), url, Options{})
	check(t, err)
	defer other.Close()
	heir := newEvent("heir", 0)
	if add(t, other, heir); heir.Seq != lost.Seq {
		t.Fatalf("seq %d was not used again", lost.Seq)
	}
	n.Settle(storetest.Accepted(store.NewDelivery(lost, "app"), time.Now()))
	restore()

	storetest.Eventually(t, "the node has started afresh", func() bool { return n.consumer.Forgot(store.Line{}) && n.Holds(store.Line{}) })
	add(t, n, newEvent("next", 0))
	storetest.Eventually(t, "the line has both new events", func() bool {
		ds, _, err := n.Load(t.Context(), "app", store.Line{}, 0, 1<<20)
		return err == nil && len(ds) == 2 && ds[0].Event.ID == "heir"
	})
}
