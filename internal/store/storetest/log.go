package storetest

import (
	"bytes"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bawab/bawab/internal/store"
)

func appendKeepsEveryField(r *rig) {
	routed, unrouted, sent := r.event("routed", math.MaxUint64, "b", "a"), r.event("unrouted", 1), r.event("sent", 1)
	routed.Contacts = []string{"SA.1", "966500000001"}
	routed.Body = bytes.Repeat([]byte("مرحبا "), 100_000)
	unrouted.Conversation, unrouted.Contacts = "", nil
	sent.Outbound = true
	r.add(routed, unrouted, sent)

	r.equal("routed", r.find("routed"), store.Record{
		Event: routed, Deliveries: []store.Delivery{store.NewDelivery(routed, "a"), store.NewDelivery(routed, "b")},
	})
	r.equal("unrouted", r.find("unrouted"), store.Record{Event: unrouted})
	r.equal("sent", r.find("sent"), store.Record{Event: sent})
	r.equal("an unknown id", r.stored("other"), "")
	r.check(r.store.Health(r.Context()).Err)
}

func appendOrder(r *rig) {
	r.equal("an empty append", r.fresh(), 0)
	events := []*store.Event{r.event("c", 1, "app"), r.event("a", 2, "app"), r.event("b", 1, "app"), r.event("d", 1, "app")}
	r.add(events[:3]...)
	r.add(events[3])
	offers := r.offered(4)
	last := store.Seq(0)
	for i, e := range events {
		if e.Seq <= last {
			r.Fatalf("event %d has seq %d, after %d", i, e.Seq, last)
		}
		last = e.Seq
		r.equal("offer", offers[i], store.NewDelivery(e, "app"))
	}
}

func duplicates(r *rig) {
	first := r.event("a", 1, "app")
	r.equal("new in one append", r.fresh(first, r.event("a", 2, "app"), r.event("b", 1, "app")), 2)
	r.equal("new in a later append", r.fresh(r.event("b", 1, "other"), r.event("c", 1, "app")), 1)
	r.equal("the copy that is kept", r.find("a").Event, first)
	r.equal("offers", ids(r.offered(3)), "a b c")
	r.equal("events", r.list(store.Query{}), "c b a")
}

func concurrentDuplicates(r *rig) {
	const writers, n = 8, 50
	var fresh atomic.Int64
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			for i := range n {
				id := fmt.Sprint("e", i)
				added, err := r.store.Append(r.Context(), []*store.Event{r.event(id, 1, "app")})
				if err == nil { // a duplicate too is acknowledged only once it can be found
					_, err = r.store.Find(r.Context(), id)
				}
				if err != nil {
					r.Error(err)
				}
				fresh.Add(int64(added))
			}
		})
	}
	wg.Wait()
	r.equal("new events", int(fresh.Load()), n)
	r.offered(n)
}

func idLifetime(r *rig) {
	copyAt := func(age time.Duration) *store.Event {
		e := r.event("a", 1, "app")
		e.ReceivedAt = r.now.Add(age - store.IDLifetime - time.Minute)
		return e
	}
	r.add(copyAt(0))
	r.equal("new just within the lifetime", r.fresh(copyAt(store.IDLifetime-time.Microsecond)), 0)
	again := copyAt(store.IDLifetime + time.Minute)
	r.add(again)
	r.equal("the latest event with the id", r.find("a").Event, again)
	r.equal("new after the second copy", r.fresh(copyAt(store.IDLifetime+2*time.Minute)), 0)
	r.equal("the line", ids(r.line("app", store.Line{Hash: 1})), "a a")
}

// oddBytes leaves out destinations' names, which the configuration restricts.
func oddBytes(r *rig) {
	for i, odd := range []string{"a\x00b", "\xff\xfe\xed\xa0\x80", `'"\{,}%_`, "NULL", " ", "ليلى\u202e"} {
		e := r.event(odd, uint64(i), "app")
		e.Type, e.App, e.Conversation, e.Contacts, e.Body = odd, odd, odd, []string{odd, "x" + odd}, []byte("<"+odd+">")
		r.add(e)
		d := Failed(r.offered(i + 1)[i], r.now)
		d.Attempts[0].Reason, d.Attempts[0].Answer = odd, "a\x00b"
		r.settle(d)
		r.equal("record", r.find(odd), store.Record{Event: e, Deliveries: []store.Delivery{d}})
		for _, q := range []store.Query{{Contact: odd}, {Conversation: odd}, {Text: odd}} {
			r.equal(fmt.Sprintf("listing of %+v", q), r.list(q), odd)
		}
		r.equal("listing by an odd destination", r.list(store.Query{State: store.Pending, Destinations: []string{odd}}), "")
		r.equal("erased", r.erase(e), store.Erased{store.Pending: 1})
	}
}

func replay(r *rig) {
	r.add(r.event("dead", 1, "app"), r.event("done", 1, "app"), r.event("waits", 1, "app"))
	offers := r.offered(3)
	dead := Died(offers[0], r.now)
	dead.Line.Aside = dead.Place
	r.store.Settle(dead, Accepted(offers[1], r.now))

	r.equal("replays of a pending delivery", r.replay("waits", "app"), 0)
	r.equal("replays of a delivered one", r.replay("done", "app", "app"), 1)
	r.equal("replays of a dead one", r.replay("dead", "app"), 1)
	r.equal("replays of a replayed one", r.replay("dead", "app"), 0)
	r.add(r.event("later", 1, "app"))

	offers = r.offered(6)
	r.equal("the line", r.line("app", store.Line{Hash: 1}), offers[2:])
	r.equal("its order", ids(offers[2:]), "waits done dead later")
	r.equal("the replayed delivery", offers[4], dead.Replayed(offers[4].Place))
	r.equal("backlogs", r.backlogs(), []store.Backlog{{Destination: "app", Pending: 4, Oldest: r.now}})

	done := Accepted(offers[4], r.now)
	r.settle(done)
	r.equal("the replay's end", r.find("dead").Deliveries, []store.Delivery{done})
}

func replayMany(r *rig) {
	r.add(r.event("a", 1, "app"), r.event("b", 1, "app"), r.event("waits", 1, "app"))
	offers := r.offered(3)
	r.store.Settle(Died(offers[0], r.now), Accepted(offers[1], r.now))

	a, b, waits, app := offers[0].Event.Seq, offers[1].Event.Seq, offers[2].Event.Seq, []string{"app"}
	queued, err := r.store.Replay(r.Context(), []store.Replay{
		{Seq: b, Destinations: app}, {Seq: waits + 100, Destinations: app}, {Seq: waits, Destinations: app},
		{Seq: a, Destinations: []string{"app", "crm"}},
	})
	r.check(err)
	r.equal("queued", queued, map[store.Seq]int{a: 2, b: 1, waits: 0})
	r.offered(6)
	r.equal("the line", ids(r.line("app", store.Line{Hash: 1})), "waits b a")
}

func replayToNewDestination(r *rig) {
	r.add(r.event("unrouted", 1), r.event("routed", 1, "b"))
	r.equal("replays", r.replay("unrouted", "a", "b"), 2)
	r.equal("replays", r.replay("routed", "a", "b"), 1)
	r.offered(4)
	r.equal("line a", ids(r.line("a", store.Line{Hash: 1})), "unrouted routed")
	r.equal("line b", ids(r.line("b", store.Line{Hash: 1})), "routed unrouted")
	r.equal("unrouted", r.list(store.Query{State: store.Unrouted}), "")
	r.equal("pending", r.list(store.Query{State: store.Pending}), "routed unrouted")
	r.equal("deliveries", len(r.find("routed").Deliveries), 2)
}

func erase(r *rig) {
	sent, alias := r.event("sent", 1), r.event("alias", 3, "app")
	sent.Outbound, alias.Contacts = true, []string{"user3", "phone", "user1", "phone"}
	events := []*store.Event{r.event("pending", 1, "app"), r.event("dead", 1, "app"), r.event("done", 1, "app"), alias, r.event("unrouted", 1), sent}
	r.add(events...)
	r.add(r.event("kept", 2, "app"))
	offers := r.offered(5)
	r.store.Settle(Died(offers[1], r.now), Accepted(offers[2], r.now))

	erased := r.erase(append(events, alias, &store.Event{Seq: 1000})...)
	r.equal("erased", erased, store.Erased{store.Pending: 2, store.Dead: 1, store.Delivered: 1, store.Unrouted: 1, store.Sent: 1})
	r.equal("the consumer forgot the lines", r.consumer.Forgot(store.Line{Hash: 1}) && r.consumer.Forgot(store.Line{Hash: 3}), true)
	r.equal("found", r.stored("pending dead done kept alias unrouted sent"), "kept")
	r.equal("listed", r.list(store.Query{}), "kept")
	r.equal("listed by another contact", r.list(store.Query{Contact: "user3"}), "")
	r.equal("heads", r.heads("app", store.Line{}, 10), []store.Head{{Line: store.Line{Hash: 2}}})
	r.equal("backlogs", r.backlogs(), []store.Backlog{{Destination: "app", Pending: 1, Oldest: r.now}})
	r.equal("new after erasing", r.fresh(r.event("done", 1, "app")), 0)

	r.equal("erased again", len(r.erase(events...))+len(r.erase()), 0)
}

func eraseMany(r *rig) {
	var events []*store.Event
	for i := range 1200 {
		events = append(events, r.event(fmt.Sprint("e", i), 1, "app"))
	}
	r.add(events...)
	r.equal("erased", r.erase(events[1:]...), store.Erased{store.Pending: len(events) - 1})
	r.equal("the rest of the line", ids(r.line("app", store.Line{Hash: 1})), "e0")
}

// A request may be under way when its event is erased.
func eraseOutlastsSettlement(r *rig) {
	r.add(r.event("a", 1, "app", "crm"))
	offers := r.offered(2)
	var once sync.Once
	r.consumer.OnForget = func(func(store.Line) bool) {
		once.Do(func() { r.store.Settle(Failed(offers[0], r.now), Died(offers[1], r.now)) })
	}
	r.erase(offers[0].Event)
	r.check(r.store.Flush(r.Context()))
	r.equal("found", r.stored("a"), "")
	r.equal("heads", r.heads(offers[0].Destination, store.Line{}, 10), []store.Head(nil))
	r.equal("backlogs", r.backlogs(), []store.Backlog(nil))
}

func backlogs(r *rig) {
	r.equal("at first", r.backlogs(), []store.Backlog(nil))
	var events []*store.Event
	for i, destination := range []string{"b", "b", "b", "a", "c", "B"} {
		events = append(events, r.event(fmt.Sprint("e", i), uint64(9-i)<<58, destination))
		events[i].ReceivedAt = r.now.Add(time.Duration(i) * time.Second)
	}
	r.add(events...)
	offers := r.offered(6)
	r.settle(Accepted(offers[0], r.now), Failed(offers[1], r.now), Died(offers[3], r.now), Accepted(offers[4], r.now))
	r.equal("backlogs", r.backlogs(), []store.Backlog{
		{Destination: "B", Pending: 1, Oldest: events[5].ReceivedAt},
		{Destination: "a", Dead: 1},
		{Destination: "b", Pending: 2, Oldest: events[1].ReceivedAt},
	})
}
