package pebble

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"pgregory.net/rapid"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/storetest"
)

func (s *Store) indexKeys() (n int) {
	s.read(func(v *view) {
		for _, tag := range []byte{queueTag, stateTag} {
			iter := v.iter(tagged(tag))
			for ok := iter.First(); ok; ok = iter.Next() {
				n++
			}
		}
	})
	return n
}

func TestOnlyADeliveryThatLastsIsIndexed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openOn(t, Options{FS: vfs.NewMem()})
		want := func(when string, keys int) {
			t.Helper()
			if err := s.Flush(t.Context()); err != nil || s.indexKeys() != keys {
				t.Errorf("%s: %d index keys, want %d (%v)", when, s.indexKeys(), keys, err)
			}
		}
		mustAppend(t, s, numbered(0))
		want("at first", 0)
		time.Sleep(2 * maxUnindexedAge)
		want("once it is old", 2)

		var burst []*store.Event
		for n := range maxUnindexedSeqs + 3 {
			burst = append(burst, numbered(n+1))
		}
		if _, err := s.Append(t.Context(), burst); err != nil {
			t.Fatal(err)
		}
		want("behind a burst", 2+2*3)
		for _, e := range burst {
			deliver(s, e)
		}
		want("once the burst is delivered", 2)
	})
}

func TestUnindexedDeliveriesAreShownWhileTheDiskIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, disk, full := failing(syscall.ENOSPC, errorfs.OpFileWrite, errorfs.OpCreate)
		s := openOn(t, Options{FS: disk})
		e := numbered(1)
		mustAppend(t, s, e)
		full.Store(true)
		page, listErr := s.List(t.Context(), store.Query{State: store.Pending, Limit: 5})
		backlogs, err := s.Backlogs(t.Context())
		if len(page.Records) != 1 || len(backlogs) != 1 || !backlogs[0].Oldest.Equal(e.ReceivedAt) {
			t.Errorf("listed %v (%v) and counted %v (%v), want the event", page.Records, listErr, backlogs, err)
		}
		full.Store(false)
	})
}

// Whenever a delivery comes to be indexed, and whenever the power fails, the
// queue, the listing and the counts agree on what is pending.
func TestIndexingIsInvisible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			must := func(err error) {
				if err != nil {
					t.Fatal(err)
				}
			}
			disk := vfs.NewCrashableMem()
			s, err := Open("store", Options{FS: disk})
			must(err)
			defer func() { s.Close() }()
			var pending []store.Delivery
			made := 0
			pick := func(t *rapid.T) int {
				if len(pending) == 0 {
					t.Skip()
				}
				return rapid.IntRange(0, len(pending)-1).Draw(t, "delivery")
			}
			want := func(destination string) (ids []string) {
				for _, d := range pending {
					if d.Destination == destination {
						ids = append(ids, d.Event.ID)
					}
				}
				return ids
			}
			t.Repeat(map[string]func(*rapid.T){
				"append": func(*rapid.T) {
					made++
					e := numbered(made)
					e.Destinations = []string{"app", "crm"}
					must(appendOne(s, e))
					pending = append(pending, store.NewDelivery(e, "app"), store.NewDelivery(e, "crm"))
				},
				"deliver": func(t *rapid.T) {
					i := pick(t)
					s.Settle(storetest.Accepted(pending[i], time.Now()))
					pending = slices.Delete(pending, i, i+1)
				},
				"fail": func(t *rapid.T) { s.Settle(storetest.Failed(pending[pick(t)], time.Now())) },
				"wait": func(*rapid.T) { time.Sleep(maxUnindexedAge * 2 / 3) },
				"lose power": func(*rapid.T) {
					must(s.Flush(t.Context()))
					disk = disk.CrashClone(vfs.CrashCloneCfg{})
					must(s.Close())
					s, err = Open("store", Options{FS: disk})
					must(err)
				},
				"load": func(t *rapid.T) {
					ds, _, err := s.Load(t.Context(), "app", store.Line{Hash: 1}, 0, 1<<30)
					must(err)
					var got []string
					for _, d := range ds {
						got = append(got, d.Event.ID)
					}
					if !slices.Equal(got, want("app")) || s.Flush(t.Context()) != nil || s.indexKeys() != 2*len(pending) {
						t.Fatalf("loaded %v with %d index keys, want %v with %d", got, s.indexKeys(), want("app"), 2*len(pending))
					}
				},
				"list": func(t *rapid.T) {
					must(s.Flush(t.Context()))
					page, err := s.List(t.Context(), store.Query{State: store.Pending, Destinations: []string{"crm"}, Forward: true, Limit: 1000})
					must(err)
					backlogs, err := s.Backlogs(t.Context())
					must(err)
					got, counted := []string{}, 0
					for _, r := range page.Records {
						got = append(got, r.Event.ID)
					}
					for _, b := range backlogs {
						counted += b.Pending
					}
					if fmt.Sprint(got) != fmt.Sprint(want("crm")) || counted != len(pending) {
						t.Fatalf("listed %v and counted %d, want %v and %d", got, counted, want("crm"), len(pending))
					}
				},
			})
		})
	})
}
