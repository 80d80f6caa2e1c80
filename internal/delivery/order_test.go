package delivery

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/store"
)

// slowly accepts everything, after a time.
func slowly(d time.Duration) func(call) Answer {
	return func(call) Answer {
		time.Sleep(d)
		return status(http.StatusOK)
	}
}

func TestAnAlbumGoesOneAtATimeAndHoldsNoOneElseUp(t *testing.T) {
	inRig(t, nil, func(t *testing.T, r *rig) {
		r.handle(slowly(time.Second))
		var webhooks sync.WaitGroup
		for i := range 6 {
			webhooks.Go(func() { r.accept(r.sample("image", fmt.Sprint("a", i))) })
		}
		webhooks.Wait()
		r.receive("b1")
		r.pass(time.Second)
		r.wantAccepted("b", "b1")

		r.pass(5 * time.Second)
		album := r.seen(func(c call) bool { return c.name[0] == 'a' && c.accepted })
		if len(album) != 6 {
			t.Fatalf("%d images arrived, want 6", len(album))
		}
		for i, c := range album[1:] {
			if gap := c.at.Sub(album[i].at); gap < time.Second {
				t.Errorf("%s began %s after %s, which took a second", c.name, gap, album[i].name)
			}
		}
	})
}

func TestStatusesHaveALineOfTheirOwn(t *testing.T) {
	inRig(t, nil, func(_ *testing.T, r *rig) {
		r.refuse(status(http.StatusInternalServerError), "a1")
		r.accept(r.sample("status", "a1"))
		r.receive("a2")
		r.wantAccepted("a", "a2")
	})
}

func TestConcurrencyIsTheLimitAndIsUsed(t *testing.T) {
	inRig(t, func(d *config.Destination) { d.Concurrency = 3 }, func(t *testing.T, r *rig) {
		r.handle(slowly(time.Second))
		r.receive("a1", "b1", "c1", "d1", "e1")
		if n := len(r.all()); n != 3 {
			t.Fatalf("%d requests are under way, want 3", n)
		}
		r.pass(2 * time.Second)
		if n := len(r.seen(func(c call) bool { return c.accepted })); n != 5 {
			t.Fatalf("%d were accepted, want 5", n)
		}
	})
}

func TestADuplicateIsDroppedForEightDays(t *testing.T) {
	inRig(t, nil, func(t *testing.T, r *rig) {
		var copies sync.WaitGroup
		for range 50 {
			copies.Go(func() { r.accept(r.sample("text", "a1")) })
		}
		copies.Wait()
		r.pass(time.Second)
		r.restart()
		r.pass(6 * 24 * time.Hour)
		if err := r.store.Expire(t.Context(), time.Now(), 0); err != nil {
			t.Fatal(err)
		}
		r.receive("a2", "a1", "a3")
		r.wantAccepted("a", "a1", "a2", "a3")

		r.pass(2*24*time.Hour + time.Minute)
		r.receive("a1")
		r.wantAccepted("a", "a1", "a2", "a3", "a1")
	})
}

func TestStopFinishesWhatIsUnderWayAndLeavesTheRest(t *testing.T) {
	inRig(t, nil, func(_ *testing.T, r *rig) {
		r.handle(slowly(10 * time.Second))
		r.receive("a1", "a2")
		r.stop()
		r.wantAccepted("a", "a1")
		r.start()
		r.pass(time.Minute)
		r.wantAccepted("a", "a1", "a2")
	})
}

func TestAReplayKeepsItsIDAndJoinsTheBack(t *testing.T) {
	inRig(t, nil, func(t *testing.T, r *rig) {
		r.receive("a1")
		r.handle(slowly(time.Second))
		r.receive("a2", "a3")
		first, err := r.store.Find(t.Context(), r.callsOf("a1")[0].ID)
		if err == nil {
			_, err = r.store.Replay(t.Context(), []store.Replay{{Seq: first.Event.Seq, Destinations: []string{"app"}}})
		}
		if err != nil {
			t.Fatal(err)
		}
		r.receive("a4")
		r.pass(time.Minute)
		r.wantAccepted("a", "a1", "a2", "a3", "a1", "a4")
		if calls := r.callsOf("a1"); calls[0].ID != calls[1].ID {
			t.Errorf("the id went from %s to %s", calls[0].ID, calls[1].ID)
		}
	})
}

func TestErasingStopsWhatIsInMemory(t *testing.T) {
	inRig(t, nil, func(t *testing.T, r *rig) {
		r.handle(func(call) Answer {
			time.Sleep(time.Second)
			return status(http.StatusInternalServerError)
		})
		r.receive("a1", "a2", "b1")
		erased, err := r.store.Erase(t.Context(), []store.Seq{r.stored("a1").Event.Seq, r.stored("a2").Event.Seq})
		if err != nil || erased[store.Pending] != 2 {
			t.Fatalf("Erase = %v, %v; want 2 pending", erased, err)
		}
		r.answer(status(http.StatusOK))
		r.receive("a3")
		r.pass(time.Minute)
		r.wantAccepted("a", "a3")
		r.wantAccepted("b", "b1")
		if backlogs, err := r.store.Backlogs(t.Context()); err != nil || len(backlogs) > 0 {
			t.Errorf("Backlogs = %+v, %v; want none", backlogs, err)
		}
	})
}

// wantEachOnceInOrder checks that each customer's events 0, 1, 2 and so on up
// to its count were accepted in that order, and no others.
func (r *rig) wantEachOnceInOrder(counts map[string]int) {
	r.t.Helper()
	got := map[string]int{}
	for _, c := range r.seen(func(c call) bool { return c.accepted }) {
		name := strings.TrimRight(c.name, "0123456789")
		if want := fmt.Sprint(name, got[name]); c.name != want {
			r.t.Fatalf("%s arrived where %s was next", c.name, want)
		}
		got[name]++
	}
	for name, count := range counts {
		if got[name] != count {
			r.t.Fatalf("%d events of %s arrived, want %d", got[name], name, count)
		}
	}
}

// The schedules are random but seeded.
func TestHoweverEventsAreBatchedRepeatedAndInterleavedEachArrivesInOrder(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			settings := func(d *config.Destination) { d.Concurrency, d.Hold = 1+random.IntN(8), 24*time.Hour }
			inRig(t, settings, func(_ *testing.T, r *rig) {
				counts := map[string]int{}
				var sent []string
				for range 60 {
					switch random.IntN(10) {
					case 0:
						r.answer([]Answer{refused, status(http.StatusServiceUnavailable), status(http.StatusTooManyRequests)}[random.IntN(3)])
					case 1, 2:
						r.handle(slowly(time.Duration(random.IntN(300)) * time.Millisecond))
					case 3:
						r.restart()
					case 4:
						r.Rescan()
					}
					var webhook []string
					for range 1 + random.IntN(6) {
						if len(sent) > 0 && random.IntN(3) == 0 {
							webhook = append(webhook, sent[random.IntN(len(sent))])
							continue
						}
						name := customer(random.IntN(5))
						sent = append(sent, fmt.Sprint(name, counts[name]))
						webhook = append(webhook, sent[len(sent)-1])
						counts[name]++
					}
					r.receive(webhook...)
					r.pass(time.Duration(random.IntN(500)) * time.Millisecond)
				}
				r.answer(status(http.StatusOK))
				r.pass(15 * time.Second)
				r.wantEachOnceInOrder(counts)
			})
		})
	}
}

func TestABacklogBeyondMemoryDrainsInOrder(t *testing.T) {
	for name, shape := range map[string]struct {
		customers, each int
		outage          Answer
	}{
		"many conversations":      {maxLines + 2000, 2, refused},
		"one conversation":        {1, 15_000, refused},
		"many that wait to retry": {maxLines + 2000, 1, status(http.StatusInternalServerError)},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, nil, func(t *testing.T, r *rig) {
				dest := (*r.Dispatcher.destinations.Load())["app"]
				var overflowed, back atomic.Bool
				r.handle(func(call) Answer {
					dest.mu.Lock()
					defer dest.mu.Unlock()
					if len(dest.lines) > maxLines+sweepChunk || dest.held > 2*maxHeldBytes+1<<20 {
						overflowed.Store(true)
					}
					if back.Load() {
						return status(http.StatusOK)
					}
					return shape.outage
				})
				counts := map[string]int{}
				var webhook []event.Event
				for i := range shape.customers * shape.each {
					name := customer(i % shape.customers)
					webhook = append(webhook, r.sample("text", fmt.Sprint(name, counts[name])))
					if counts[name]++; len(webhook) == 1000 {
						r.accept(webhook...)
						webhook = nil
					}
				}
				r.accept(webhook...)
				r.pass(500 * time.Millisecond)
				back.Store(true)
				r.pass(10 * time.Second)
				r.wantEachOnceInOrder(counts)

				dest.mu.Lock()
				defer dest.mu.Unlock()
				if overflowed.Load() {
					t.Error("memory went past its bounds")
				}
				if len(dest.lines) != 0 || dest.held != 0 || dest.waiting != 0 || dest.sweeper.spilled {
					t.Errorf("left over: %d lines, %d bytes, %d waiting, spilled %t", len(dest.lines), dest.held, dest.waiting, dest.sweeper.spilled)
				}
			})
		})
	}
}

// elsewhere is a store whose lines another node holds for now.
type elsewhere struct {
	Store
	held *atomic.Bool
}

func (s elsewhere) Holds(store.Line) bool { return s.held.Load() }

func TestNothingIsSentOnALineThatIsNotHeld(t *testing.T) {
	inRig(t, nil, func(_ *testing.T, r *rig) {
		r.Stop()
		parts, held := r.parts, new(atomic.Bool)
		parts.Store = elsewhere{r.store, held}
		r.Dispatcher = Start(parts, r.destinations)
		r.receive("a1", "a2")
		r.pass(time.Minute)
		r.wantAccepted("")

		held.Store(true)
		r.Rescan()
		r.pass(time.Second)
		r.wantAccepted("", "a1", "a2")
	})
}

func TestForgetWaitsForTheRequestUnderWay(t *testing.T) {
	inRig(t, nil, func(t *testing.T, r *rig) {
		r.handle(slowly(5 * time.Second))
		r.receive("a1")
		r.Forget(context.Background(), everyLine)
		if d := r.stored("a1"); d.State != store.Delivered {
			t.Errorf("state = %s, want it settled", d.State)
		}
	})
}

func TestLinesThatWaitMakeRoomForThoseOnTheDisk(t *testing.T) {
	inRig(t, nil, func(t *testing.T, r *rig) {
		r.answer(refused)
		var names []string
		for i := range 2 * sweptLines {
			names = append(names, customer(i)+"0")
		}
		r.receive(names...)
		r.restart()
		before := len(r.all())
		r.answer(status(http.StatusInternalServerError))
		r.pass(10 * time.Second)
		tried := map[string]bool{}
		for _, c := range r.all()[before:] {
			tried[c.name] = true
		}
		if len(tried) != len(names) {
			t.Errorf("%d of %d conversations were tried", len(tried), len(names))
		}
	})
}
