package store

import (
	"crypto/sha256"
	"slices"
	"time"
)

// A Seq is a position in the order of commits. The first is above zero.
type Seq uint64

// An Event is one stored item: its JSON, and what it is routed and found by.
type Event struct {
	Seq        Seq // set by [Log.Append]
	ID         string
	Type       string
	App        string
	ReceivedAt time.Time // kept to the microsecond
	// Conversation is empty for an event outside a chat.
	Conversation string
	// Contacts are the ids that the customer is known by: user ids, phone number.
	Contacts []string
	// Line orders the event among others; see [Line].
	Line uint64
	// Destinations are those that the event matched when it was received.
	Destinations []string
	// Outbound marks the record of something that the app sent. It has no
	// destinations, and is [Sent] and not [Unrouted].
	Outbound bool
	// Body is the event as JSON, without links.
	Body []byte
}

// A Record is an event with its deliveries, in order of destination.
type Record struct {
	Event      *Event
	Deliveries []Delivery
}

// Delivery returns the record's delivery to a destination, if it has one.
func (r Record) Delivery(destination string) (Delivery, bool) {
	for _, d := range r.Deliveries {
		if d.Destination == destination {
			return d, true
		}
	}
	return Delivery{}, false
}

// Replayable returns the record's delivery, or a new one, for each of the
// destinations where it is not pending.
func (r Record) Replayable(destinations []string) (ds []Delivery) {
	for _, destination := range slices.Compact(slices.Sorted(slices.Values(destinations))) {
		if d, known := r.Delivery(destination); !known {
			ds = append(ds, NewDelivery(r.Event, destination))
		} else if d.State != Pending {
			ds = append(ds, d)
		}
	}
	return ds
}

// State sums the record up by the delivery that most needs attention.
func (r Record) State() State {
	for _, state := range []State{Dead, Pending, Delivered} {
		if slices.ContainsFunc(r.Deliveries, func(d Delivery) bool { return d.State == state }) {
			return state
		}
	}
	if r.Event.Outbound {
		return Sent
	}
	return Unrouted
}

// A Key names a memo. It is a hash, so it holds nothing personal and has a fixed cost.
type Key [16]byte

// NewKey returns the key for a name within a scope, such as "call" or "flow".
// The scope "event" is the store's own: see [EventKey].
func NewKey(scope, name string) Key {
	var buf [128]byte
	sum := sha256.Sum256(append(append(append(buf[:0], scope...), 0), name...))
	return Key(sum[:len(Key{})])
}

// EventKey returns the key of the memo by which an event's id is remembered.
func EventKey(id string) Key { return NewKey("event", id) }

// A Memo is a value that is kept for a time.
type Memo struct {
	Key   Key
	Value []byte
	Until time.Time // kept to the second
}
