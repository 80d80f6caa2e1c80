package storetest

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bawab/bawab/internal/store"
)

const (
	day      = 24 * time.Hour
	anyBytes = 1 << 30
)

// A rig is a test with an open store. Its helpers end the test on an error.
type rig struct {
	*testing.T
	site     Site
	store    store.Store
	consumer *Consumer
	now      time.Time
}

func newRig(t *testing.T, site Site) *rig {
	r := &rig{T: t, site: site, now: time.Now().UTC().Truncate(time.Microsecond)}
	r.open()
	return r
}

func (r *rig) open() {
	r.Helper()
	s, err := r.site.Open()
	r.check(err)
	r.Cleanup(func() { _ = s.Close() }) // the test may have closed it
	r.store, r.consumer = s, &Consumer{}
	s.Attach(r.consumer)
	Eventually(r, "the only node holds its lines", func() bool { return r.consumer.Rescans() > 0 && s.Holds(store.Line{}) })
}

func (r *rig) reopen() {
	r.Helper()
	r.check(r.store.Close())
	r.open()
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// equal compares deeply, so times must be in UTC and empty lists nil.
func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// event returns a message whose contact and conversation are named for its line.
func (r *rig) event(id string, line uint64, destinations ...string) *store.Event {
	return &store.Event{
		ID: id, Type: "whatsapp.message", App: "default", ReceivedAt: r.now,
		Conversation: fmt.Sprint("chat", line), Contacts: []string{fmt.Sprint("user", line)},
		Line: line, Destinations: destinations, Body: fmt.Appendf(nil, `{"id":%q}`, id),
	}
}

// add appends events that must all be new.
func (r *rig) add(events ...*store.Event) {
	r.Helper()
	r.equal("new events", r.fresh(events...), len(events))
}

func (r *rig) fresh(events ...*store.Event) int {
	r.Helper()
	n, err := r.store.Append(r.Context(), events)
	r.check(err)
	return n
}

func (r *rig) find(id string) store.Record {
	r.Helper()
	record, err := r.store.Find(r.Context(), id)
	r.check(err)
	return record
}

// stored returns those of the space-separated ids that are found.
func (r *rig) stored(ids string) string {
	r.Helper()
	var found []string
	for id := range strings.FieldsSeq(ids) {
		if _, err := r.store.Find(r.Context(), id); !errors.Is(err, store.ErrNotFound) {
			r.check(err)
			found = append(found, id)
		}
	}
	return strings.Join(found, " ")
}

// list returns the ids on every page of a listing.
func (r *rig) list(q store.Query) string {
	r.Helper()
	if q.Limit == 0 {
		q.Limit = 1000
	}
	var ids []string
	for {
		page, err := r.store.List(r.Context(), q)
		r.check(err)
		if len(page.Records) > q.Limit {
			r.Fatalf("a page has %d records, with a limit of %d", len(page.Records), q.Limit)
		}
		for _, record := range page.Records {
			ids = append(ids, record.Event.ID)
		}
		if !page.More {
			return strings.Join(ids, " ")
		}
		q.Cursor = page.Cursor
	}
}

// offered waits until n deliveries have been offered, and returns them.
func (r *rig) offered(n int) []store.Delivery {
	r.Helper()
	Eventually(r, fmt.Sprint(n, " deliveries are offered"), func() bool { return len(r.consumer.Offers()) >= n })
	offers := r.consumer.Offers()
	r.equal("offers", len(offers), n)
	return offers
}

// line returns all the pending deliveries of a line.
func (r *rig) line(destination string, line store.Line) (all []store.Delivery) {
	r.Helper()
	for after, more := store.Seq(0), true; more; {
		var ds []store.Delivery
		var err error
		ds, more, err = r.store.Load(r.Context(), destination, line, after, anyBytes)
		r.check(err)
		for _, d := range ds {
			all, after = append(all, d), d.Place
		}
	}
	return all
}

func (r *rig) heads(destination string, from store.Line, limit int) []store.Head {
	r.Helper()
	heads, err := r.store.Heads(r.Context(), destination, from, limit)
	r.check(err)
	return append([]store.Head(nil), heads...)
}

func (r *rig) backlogs() []store.Backlog {
	r.Helper()
	backlogs, err := r.store.Backlogs(r.Context())
	r.check(err)
	return append([]store.Backlog(nil), backlogs...)
}

func (r *rig) replay(id string, destinations ...string) int {
	r.Helper()
	seq := r.find(id).Event.Seq
	queued, err := r.store.Replay(r.Context(), []store.Replay{{Seq: seq, Destinations: destinations}})
	r.check(err)
	return queued[seq]
}

func (r *rig) erase(events ...*store.Event) store.Erased {
	r.Helper()
	var seqs []store.Seq
	for _, e := range events {
		seqs = append(seqs, e.Seq)
	}
	erased, err := r.store.Erase(r.Context(), seqs)
	r.check(err)
	return erased
}

// settle makes settlements durable.
func (r *rig) settle(ds ...store.Delivery) {
	r.Helper()
	r.store.Settle(ds...)
	r.check(r.store.Flush(r.Context()))
}

// Accepted returns d as it is settled once the app has taken it.
func Accepted(d store.Delivery, at time.Time) store.Delivery {
	d.State, d.Due = store.Delivered, time.Time{}
	return tried(d, store.Attempt{At: at, Took: 3 * time.Millisecond, Outcome: store.Accepted, Status: 200})
}

// Failed returns d as it is settled after a failure, due again in a minute.
func Failed(d store.Delivery, at time.Time) store.Delivery {
	if d.Failures++; d.Failures == 1 {
		d.FailingSince = at
	}
	d.Due = at.Add(time.Minute)
	return tried(d, store.Attempt{
		At: at, Took: 1500 * time.Microsecond, Outcome: store.Failed, Status: 500, Reason: "answered 500", Answer: "خطأ", Repeats: 2,
	})
}

// Died returns d as it is settled after its last failure.
func Died(d store.Delivery, at time.Time) store.Delivery {
	d = Failed(d, at)
	d.State, d.Due = store.Dead, time.Time{}
	return d
}

func tried(d store.Delivery, a store.Attempt) store.Delivery {
	d.Attempts = append(append([]store.Attempt(nil), d.Attempts...), a)
	return d
}

func ids(ds []store.Delivery) string {
	var ids []string
	for _, d := range ds {
		ids = append(ids, d.Event.ID)
	}
	return strings.Join(ids, " ")
}
