package store

import (
	"context"
	"errors"
	"time"
)

const (
	// IDLifetime is how long an event's id is remembered, whatever becomes of
	// the event. Meta retries for 7 days.
	IDLifetime = 8 * 24 * time.Hour
	// DeadLifetime is how long an event stays after a delivery of it has died.
	DeadLifetime = 30 * 24 * time.Hour
)

var (
	// ErrNotFound means that no stored event has the id.
	ErrNotFound = errors.New("no such event")
	// ErrNewerFormat means that a later version of bawab wrote the store.
	ErrNewerFormat = errors.New("the store was written by a newer bawab: upgrade, or point the gateway at another store")
	// ErrClosed is returned by a store that has been closed.
	ErrClosed = errors.New("the store is closed")
)

// A Store is safe for concurrent use. What it is given must not be changed
// afterwards, and neither must the events that it returns.
type Store interface {
	Log
	Queue
	Memos

	// Expire removes, as of now, the memos that have run out and the events
	// whose deliveries have all ended: retention ago if they were delivered or
	// had none, [DeadLifetime] ago if dead. It is called every few seconds.
	// Removing a memo from the disk may take many calls.
	Expire(ctx context.Context, now time.Time, retention time.Duration) error
	// Health reports whether the store can take events. It is cheap.
	Health(ctx context.Context) Health
	// Close writes what was settled and releases the store.
	Close() error
}

// Log is the events, and what has become of them.
type Log interface {
	// Append stores the events whose ids it does not remember, sets their Seq,
	// and gives each a pending delivery for each of its Destinations. It
	// returns how many were new. A nil error means that every one of them,
	// duplicates too, is durable; after an error they may or may not be. A
	// disk or a database that hangs is an error within about 10 seconds.
	Append(ctx context.Context, events []*Event) (fresh int, err error)
	// Find returns the latest event with the id, or [ErrNotFound].
	Find(ctx context.Context, id string) (Record, error)
	// List returns one page of the events that match q.
	List(ctx context.Context, q Query) (Page, error)
	// Replay puts each event, in turn, at the back of its line for each of its
	// destinations, with its failures forgotten. A destination may be new to the
	// event; one for which it is still pending is left alone. It returns how many
	// deliveries it queued of each event, and leaves out those that are not stored.
	// No event may be named twice. After an error some may have been queued.
	Replay(ctx context.Context, replays []Replay) (queued map[Seq]int, err error)
	// Erase removes the events, from the disk too as far as the engine can, and
	// stops their deliveries. The ids stay remembered. A seq that names no event
	// is passed over.
	Erase(ctx context.Context, seqs []Seq) (Erased, error)
	// Backlogs describes each destination that has pending or dead deliveries,
	// configured or not, in order of name.
	Backlogs(ctx context.Context) ([]Backlog, error)
}

// Queue is the pending deliveries on the lines that this node holds. A store
// of one node holds every line.
type Queue interface {
	// Attach names the one consumer, and calls its Rescan whenever this node
	// comes to hold lines, now or later.
	Attach(c Consumer)
	// Holds reports whether this node may start a request on the line now. If
	// that changes from false to true, the consumer's Rescan is called before
	// anything more is offered on the line.
	Holds(line Line) bool
	// Heads lists up to limit lines that have pending deliveries, in order,
	// starting at from.
	Heads(ctx context.Context, destination string, from Line, limit int) ([]Head, error)
	// Load returns the line's pending deliveries whose Place is above after, in
	// order, and whether more follow. It stops at the one that takes the bodies
	// past maxBytes, or sooner, but returns at least one if there is one. It
	// reflects every Settle and Offer that came before, and returns nothing
	// whose Offer is still to come.
	Load(ctx context.Context, destination string, line Line, after Seq, maxBytes int) (ds []Delivery, more bool, err error)
	// Settle records the new state of pending deliveries, all or none. It does
	// not wait: the change is durable within moments, or when the store can
	// write again. A delivery that stays pending may have stepped aside.
	Settle(ds ...Delivery)
	// Flush returns once every earlier Settle is durable.
	Flush(ctx context.Context) error
}

// A Consumer delivers what a [Queue] holds.
type Consumer interface {
	// Offer hands over deliveries that have just become pending, in the order
	// of their places, so that the usual event is never read back from the
	// disk. It must not block or call the store.
	Offer(ds []Delivery)
	// Rescan says that any line may have deliveries that were never offered, so
	// all are to be read again. It must not block or call the store.
	Rescan()
	// Forget drops what the consumer has in memory of the lines that match, and
	// returns once no request that it had started on them is under way or
	// unsettled, or ctx has ended.
	Forget(ctx context.Context, match func(Line) bool)
}

// Memos are small values that every node sees, until they run out. Each method
// is durable on return.
type Memos interface {
	// Claim stores m unless its key holds a memo that has not run out. It
	// reports whether m won, and returns the value that the key now holds.
	Claim(ctx context.Context, m Memo) (held []byte, won bool, err error)
	// Put stores m whatever its key holds. An Until in the past frees the key.
	Put(ctx context.Context, m Memo) error
}

// A Cluster is a [Store] that several nodes share.
type Cluster interface {
	// Nodes returns how many nodes are alive, at least 1. It is cheap.
	Nodes() int
	// Exchange publishes this node's report, and returns the latest report of
	// each other node that is alive.
	Exchange(ctx context.Context, report []byte) ([][]byte, error)
}

// Health is a store's condition.
type Health struct {
	// Err says why events are being refused; it is nil while they are not.
	Err error
	// Low is set while free space is short, so that history is dropped early.
	Low bool
	// UsedBytes and FreeBytes are zero where the engine does not know them.
	UsedBytes, FreeBytes uint64
}

// A Backlog is what one destination has not accepted.
type Backlog struct {
	Destination   string
	Pending, Dead int
	// Oldest is when the oldest pending event was received.
	Oldest time.Time
}

// A Replay names an event, and where it is to go again.
type Replay struct {
	Seq          Seq
	Destinations []string
}

// Erased counts the events that [Log.Erase] removed, by their [Record.State].
type Erased map[State]int
