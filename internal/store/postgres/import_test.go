//go:build outside

package postgres

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/pebble"
	"github.com/bawab/bawab/internal/store/storetest"
)

// embeddedStore has more than a chunk of events, and one in every state.
func embeddedStore(t *testing.T) *pebble.Store {
	s, err := pebble.Open(t.TempDir(), pebble.Options{})
	check(t, err)
	t.Cleanup(func() { s.Close() })
	var events []*store.Event
	for i := range importChunk + 10 {
		events = append(events, newEvent(fmt.Sprint("e", i), i%3))
	}
	events[0].ReceivedAt = events[0].ReceivedAt.Add(-2 * store.IDLifetime)
	events[5].Destinations, events[6].Destinations, events[6].Outbound = nil, nil, true
	add(t, s, events...)

	now := events[1].ReceivedAt
	delivery := func(i int) store.Delivery { return store.NewDelivery(events[i], "app") }
	aside := storetest.Failed(delivery(4), now)
	aside.Batch, aside.Line.Aside = aside.Place, aside.Place
	s.Settle(storetest.Accepted(delivery(1), now), storetest.Died(delivery(2), now), storetest.Died(delivery(3), now), aside)
	_, err = s.Erase(t.Context(), []store.Seq{events[7].Seq})
	check(t, err)
	_, err = s.Replay(t.Context(), []store.Replay{{Seq: events[3].Seq, Destinations: []string{"app", "crm"}}})
	check(t, err)
	check(t, s.Put(t.Context(), store.Memo{Key: store.NewKey("link", "key"), Value: []byte("sealed"), Until: now.Add(time.Hour)}))
	return s
}

func everything(t *testing.T, s store.Store) (all []store.Record) {
	for q, more := (store.Query{Forward: true, Limit: 700}), true; more; {
		page, err := s.List(t.Context(), q)
		check(t, err)
		all, q.Cursor, more = append(all, page.Records...), page.Cursor, page.More
	}
	return all
}

// cutShort fails once it has given a page.
type cutShort struct{ Source }

func (s cutShort) List(ctx context.Context, q store.Query) (store.Page, error) {
	if q.Cursor != 0 {
		return store.Page{}, context.Canceled
	}
	return s.Source.List(ctx, q)
}

func TestImport(t *testing.T) {
	t.Parallel()
	from, url := embeddedStore(t), newDatabase(t)
	if _, err := Import(t.Context(), url, cutShort{from}); !errors.Is(err, context.Canceled) {
		t.Fatalf("an interrupted import: %v", err)
	}
	early := startNode(t, url)
	_, _, err := early.Claim(t.Context(), store.Memo{Key: store.NewKey("link", "key"), Value: []byte("unused"), Until: time.Now().Add(time.Hour)})
	check(t, err)
	awaitShares(t, early)
	if _, err := Import(t.Context(), url, from); !errors.Is(err, errInUse) {
		t.Fatalf("an import under a running node: %v", err)
	}
	check(t, early.Close())

	n, err := Import(t.Context(), url, from)
	check(t, err)
	if want := (Imported{Events: importChunk + 9, Pending: importChunk + 6, Dead: 1, Memos: importChunk + 10}); n != want {
		t.Errorf("imported %+v, want %+v", n, want)
	}
	if _, err := Import(t.Context(), url, from); !errors.Is(err, errNotEmpty) {
		t.Errorf("a second import: %v", err)
	}

	to := startNode(t, url)
	awaitShares(t, to)
	for name, read := range map[string]func(store.Store) (any, error){
		"records":                    func(s store.Store) (any, error) { return everything(t, s), nil },
		"backlogs":                   func(s store.Store) (any, error) { return s.Backlogs(t.Context()) },
		"heads":                      func(s store.Store) (any, error) { return s.Heads(t.Context(), "app", store.Line{}, 10) },
		"an event older than its id": func(s store.Store) (any, error) { return s.Find(t.Context(), "e0") },
		"a contact's events": func(s store.Store) (any, error) {
			return s.List(t.Context(), store.Query{Contact: "user1", Limit: 5})
		},
		"a memo": func(s store.Store) (any, error) {
			held, _, err := s.Claim(t.Context(), store.Memo{Key: store.NewKey("link", "key")})
			return held, err
		},
	} {
		want, err := read(from)
		check(t, err)
		if got, err := read(to); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %.1000s\nwant %.1000s", name, err, fmt.Sprint(got), fmt.Sprint(want))
		}
	}

	next := newEvent("next", 0)
	fresh, err := to.Append(t.Context(), []*store.Event{next, newEvent("e7", 0), newEvent("e8", 0)})
	if err != nil || fresh != 1 || next.Seq <= importChunk+12 {
		t.Errorf("%d events were new, and the first got seq %d (%v); want one, behind the replays", fresh, next.Seq, err)
	}
}
