package store

import (
	"bytes"
	"path"
	"slices"
	"time"
)

// A Query selects events. Each field that is set narrows it.
type Query struct {
	// Contact is one of the event's Contacts. It and State are indexed, but for [Delivered].
	Contact string
	// State is that of any delivery to one of Destinations, or of a record that has no delivery.
	State State
	// Destinations has at least one that the event has a delivery for.
	Destinations []string
	Conversation string
	// Type is a pattern with "*", as in "*.message".
	Type string
	// Text occurs in the event's JSON.
	Text string
	// Since and Until bound ReceivedAt; Until is not included.
	Since, Until time.Time

	// Forward lists the oldest first, and not the newest.
	Forward bool
	// Cursor is a Seq: the listing starts just past it. Zero is the very start.
	Cursor Seq
	// Limit is the most records on the page, and must be positive.
	Limit int
}

// A Page is part of a listing. A store looks at a bounded number of events for
// each, so that it answers quickly: a page may be short, or empty, and still
// have more behind it.
type Page struct {
	Records []Record
	// Cursor continues the listing. Going forward it does so even when More is
	// false, with the events that have come since.
	Cursor Seq
	More   bool
}

// Match reports whether the query selects r, cursor and limit apart.
func (q Query) Match(r Record) bool { return q.MatchEvent(r.Event) && q.matchDeliveries(r) }

// MatchEvent is the part of [Query.Match] that needs no delivery.
func (q Query) MatchEvent(e *Event) bool {
	switch {
	case q.Contact != "" && !slices.Contains(e.Contacts, q.Contact),
		q.Conversation != "" && q.Conversation != e.Conversation,
		e.ReceivedAt.Before(q.Since),
		!q.Until.IsZero() && !e.ReceivedAt.Before(q.Until):
		return false
	}
	if q.Type != "" {
		if ok, _ := path.Match(q.Type, e.Type); !ok {
			return false
		}
	}
	return bytes.Contains(e.Body, []byte(q.Text))
}

func (q Query) matchDeliveries(r Record) bool {
	if len(r.Deliveries) == 0 {
		return len(q.Destinations) == 0 && (q.State == "" || q.State == r.State())
	}
	return slices.ContainsFunc(r.Deliveries, func(d Delivery) bool {
		return (q.State == "" || q.State == d.State) &&
			(len(q.Destinations) == 0 || slices.Contains(q.Destinations, d.Destination))
	})
}
