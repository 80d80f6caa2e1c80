package admin

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/meta"
	"github.com/bawab/bawab/internal/store"
)

// replayStep is the most events that one call of [Service.ReplayMany] takes.
const replayStep = 200

// ReplayOptions say where a replay goes, and under which id.
type ReplayOptions struct {
	// Destination is the one to deliver to, which may be new to the event. Left
	// empty, it is those where the event is dead; if none, those that accepted
	// it; and for an event that was unrouted, those that take it now.
	Destination string `json:"destination,omitzero"`
	// NewID queues a copy under a fresh id, so that an app which de-duplicates
	// acts again. The original stays as it is.
	NewID bool `json:"new_id,omitzero"`
}

// Replayed says what was queued.
type Replayed struct {
	ID           string   `json:"id"` // the copy's, with NewID
	Destinations []string `json:"destinations"`
}

// Replay puts an event at the back of its line. An event that has nowhere to
// go, or is still on its way, is [ErrInvalid].
func (s *Service) Replay(ctx context.Context, id string, o ReplayOptions) (Replayed, error) {
	r, err := s.Store.Find(ctx, id)
	if err != nil {
		return Replayed{}, err
	}
	results, err := s.replay(ctx, []store.Record{r}, "", o)
	if err != nil {
		return Replayed{}, err
	}
	done := results[0]
	if done.refusal == nil {
		s.Log.Info("event replayed", "event", r.Event.ID, "as", done.ID, "destinations", done.Destinations)
	}
	return done.Replayed, done.refusal
}

// A BulkReplay is a replay of many events, and how far it has come.
type BulkReplay struct {
	// Filter's State and Destination also say which of an event's deliveries to replay.
	Filter Filter `json:"filter"`
	ReplayOptions

	// Through is the newest event when the replay began. Later ones, its own copies among them, are left out.
	Through store.Seq `json:"through,omitzero"`
	Queued  int       `json:"queued"`
	// Skipped counts the events that could not be replayed, and Why explains the last.
	Skipped int    `json:"skipped"`
	Why     string `json:"why,omitzero"`
	Done    bool   `json:"done"`
}

// ReplayMany takes one short step of a bulk replay, oldest first, so that each
// conversation keeps its order. Call it again with what it returns until Done.
func (s *Service) ReplayMany(ctx context.Context, b BulkReplay) (BulkReplay, error) {
	if !b.Filter.Selective() {
		return b, invalidf("say which events to replay: with no filter it would be every one")
	}
	c := s.Settings()
	if err := checkDestination(c, b.Destination); err != nil {
		return b, err
	}
	var err error
	if b.Through == 0 {
		if b.Through, err = s.Head(ctx); err != nil {
			return b, err
		}
	}
	b.Filter.Forward, b.Filter.Limit = true, replayStep
	page, err := s.list(ctx, c, b.Filter)
	if err != nil {
		return b, err
	}
	o := ReplayOptions{Destination: cmp.Or(b.Destination, b.Filter.Destination), NewID: b.NewID}
	records := slices.DeleteFunc(page.Records, func(r store.Record) bool { return r.Event.Seq > b.Through })
	results, err := s.replay(ctx, records, b.Filter.State, o)
	if err != nil {
		return b, err
	}
	for _, result := range results {
		if result.refusal == nil {
			b.Queued++
		} else {
			b.Skipped, b.Why = b.Skipped+1, result.refusal.Error()
		}
	}
	b.Filter.Cursor = page.Cursor
	if b.Done = !page.More || page.Cursor >= b.Through; b.Done {
		s.Log.Info("events replayed", "queued", b.Queued, "skipped", b.Skipped, "new_ids", b.NewID)
	}
	return b, nil
}

// A replayResult is what became of one event.
type replayResult struct {
	Replayed
	refusal error // why it was not queued
}

// replay queues the events in order, with one call of the store, and returns a result for each.
func (s *Service) replay(ctx context.Context, records []store.Record, state store.State, o ReplayOptions) ([]replayResult, error) {
	var (
		results = make([]replayResult, len(records))
		copies  []*store.Event
		replays []store.Replay
	)
	for i, r := range records {
		targets, err := s.targets(r, state, o.Destination)
		switch {
		case err != nil:
			results[i].refusal = err
		case o.NewID:
			e := withNewID(r.Event)
			e.Destinations, copies = targets, append(copies, e)
			results[i].Replayed = Replayed{ID: e.ID, Destinations: targets}
		default:
			replays = append(replays, store.Replay{Seq: r.Event.Seq, Destinations: targets})
			results[i].Replayed = Replayed{ID: r.Event.ID, Destinations: targets}
		}
	}
	if len(copies) > 0 {
		_, err := s.Store.Append(ctx, copies)
		return results, err
	}
	queued, err := s.Store.Replay(ctx, replays)
	for i, r := range records {
		if n, stored := queued[r.Event.Seq]; stored && n == 0 {
			results[i].refusal = errStillPending
		} else if !stored && results[i].refusal == nil {
			results[i].refusal = store.ErrNotFound
		}
	}
	return results, err
}

var (
	errStillPending = invalidf("the event is still pending, and is tried again by itself")
	errOutbound     = invalidf("this is the record of something that the app sent, which is never delivered")
	errUnrouted     = invalidf("no destination takes the event: widen a destination's filters, or name one")
)

// targets picks the destinations of a replay: the one named, else those of the
// deliveries in the given state, else as [ReplayOptions] says.
func (s *Service) targets(r store.Record, state store.State, named string) ([]string, error) {
	c := s.Settings()
	switch {
	case r.Event.Outbound:
		return nil, errOutbound
	case named != "":
		return []string{named}, checkDestination(c, named)
	case len(r.Deliveries) == 0:
		return s.route(r.Event)
	}
	if state == "" {
		state = store.Delivered
		if r.State() == store.Dead {
			state = store.Dead
		}
	}
	var targets []string
	whyNot := errStillPending
	for _, d := range r.Deliveries {
		if err := checkDestination(c, d.Destination); err != nil {
			whyNot = err
		} else if d.State == state && state != store.Pending {
			targets = append(targets, d.Destination)
		}
	}
	if len(targets) == 0 {
		return nil, whyNot
	}
	return targets, nil
}

// route returns the destinations that take the event now, and at least one.
func (s *Service) route(stored *store.Event) ([]string, error) {
	var e event.Event
	if err := meta.Decode(stored.Body, &e); err != nil {
		return nil, err
	}
	names := s.Dispatcher.Route(e)
	if len(names) == 0 {
		return nil, errUnrouted
	}
	return names, nil
}

func checkDestination(c *config.Config, name string) error {
	if name != "" && !configured(c, name) {
		return invalidf("destination %q is not configured", name)
	}
	return nil
}

// withNewID copies an event. Only the id changes in the body, whose first member it is.
func withNewID(original *store.Event) *store.Event {
	e := *original
	e.Seq, e.ID, e.ReceivedAt = 0, meta.RandomID(), time.Now()
	e.Body = bytes.Replace(e.Body, []byte(original.ID), []byte(e.ID), 1)
	return &e
}
