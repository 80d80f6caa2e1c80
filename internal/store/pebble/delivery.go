package pebble

import "github.com/bawab/bawab/internal/store"

// offer counts a delivery that has become pending, and has it offered after the commit.
func (tx *txn) offer(d store.Delivery) {
	tx.count(d.Destination, store.Pending, +1)
	tx.offers = append(tx.offers, d)
}

// settle moves a pending delivery to its new state.
func (tx *txn) settle(d store.Delivery) {
	if tx.erased[d.Event.Seq] != 0 {
		return
	}
	before := d
	before.State = store.Pending
	tx.leave(before)
	tx.save(d)
	tx.index(d, true)
	tx.count(d.Destination, d.State, +1)
	if d.State != store.Pending {
		tx.ended(d.State, d.Event.Seq, d.Last().At)
	}
}

// replay queues an event again where it is not pending, and returns how many deliveries that made.
func (tx *txn) replay(r store.Record, destinations []string) int {
	ds := r.Replayable(destinations)
	for _, d := range ds {
		if d.State != store.Pending { // which only a new one is
			tx.leave(d)
		}
		d = d.Replayed(tx.nextSeq())
		tx.save(d)
		tx.index(d, true)
		tx.offer(d)
	}
	if len(r.Deliveries) == 0 && len(ds) > 0 {
		tx.delete(stateKey(r.State(), "").seq(r.Event.Seq))
	}
	return len(ds)
}

func (tx *txn) save(d store.Delivery) {
	tx.set(deliveryKey(d.Event.Seq).name(d.Destination), tx.scratch.Delivery(d))
}

// index writes the q and s keys that a delivery's state calls for.
func (tx *txn) index(d store.Delivery, saved bool) {
	if d.State == store.Delivered {
		return
	}
	tx.set(stateKey(d.State, d.Destination).seq(d.Event.Seq), nil)
	if d.State == store.Pending {
		v := tx.scratch.Seq(d.Event.Seq)
		if saved {
			v = v.Time(d.Due)
		}
		tx.set(queueKey(d.Destination).line(d.Line).seq(d.Place), v)
	}
}

// leave takes a delivery out of its state's indexes, and out of its backlog's count.
func (tx *txn) leave(d store.Delivery) {
	tx.count(d.Destination, d.State, -1)
	if d.State == store.Delivered || tx.arrivals.take(d) {
		return
	}
	tx.deleteOnce(stateKey(d.State, d.Destination).seq(d.Event.Seq))
	if d.State != store.Pending {
		return
	}
	inLine := queueKey(d.Destination).line(store.Line{Hash: d.Line.Hash}).seq(d.Place)
	if d.Line.Aside == 0 {
		tx.deleteOnce(inLine)
		return
	}
	// It may have stepped aside just now, or before.
	tx.delete(inLine)
	tx.delete(queueKey(d.Destination).line(d.Line).seq(d.Place))
}

// count changes how many deliveries a destination has pending, or dead.
func (tx *txn) count(destination string, state store.State, change int) {
	if state == store.Delivered {
		return
	}
	b := tx.totals.backlogs[destination]
	if b.Destination = destination; state == store.Pending {
		b.Pending += change
	} else {
		b.Dead += change
	}
	tx.totals.backlogs[destination] = b
}
