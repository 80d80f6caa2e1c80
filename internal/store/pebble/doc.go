// Package pebble is the embedded store: one folder, used by one process.
//
// One goroutine does all the writing. It takes everything that is waiting,
// applies it as one batch and syncs once, so the cost of a sync is shared by
// all the requests that arrived during the last one. Settlements wait for no
// sync of their own: they ride along with the next batch.
//
// The keys of format 2, with numbers big-endian and names ended by a zero byte:
//
//	c contact seq               the events of a contact, by the hash of its id
//	d seq destination           a delivery, unless it is still as Append made it
//	e seq                       an event
//	k key                       a memo; that of an event's id points at the event
//	q destination line place    a pending delivery: its event's seq and, if it has a d key, its due time
//	s state destination seq     the pending and dead deliveries; the unrouted and sent events
//	t                           the totals: last seq, last commit, size of each backlog, last seq indexed
//	v                           the format's version
//	x state time commit n       the events to look at when that time has expired
//
// An event with no d key for one of its destinations is pending there: that is
// what makes a delivery durable. Its q and s keys only index it, and are written
// once it has lasted a second, is settled and still pending, or is looked for.
// Until then the writer keeps it in mind as an [arrival], and after a crash finds
// it among the events past the last seq indexed.
//
// The q and s keys are removed with SingleDelete, which leaves no tombstone, but
// is only sound if the key was set once since its last removal.
package pebble
