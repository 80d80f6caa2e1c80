package delivery

import (
	"container/list"
	"reflect"
	"sync"
	"time"

	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/store"
)

// What one destination keeps in memory. Neither waiting lines nor swept ones
// can fill the room for new events.
const (
	maxLines        = 8192
	maxWaitingLines = 4096
	// sweptLines is how many may be ready before a sweep pauses. Few lines
	// that each hold much drain a backlog faster than many that hold little.
	sweptLines   = 1536
	maxHeldBytes = 12 << 20
	// deliveryBytes is about what a delivery weighs beside its body.
	deliveryBytes = 512
	// fairTurns is how many turns a line gets before it makes way for one on the disk.
	fairTurns = 64
)

// A destination schedules the lines of one name. The methods in this file do no
// I/O, and but for configure and offer they need mu to be held.
type destination struct {
	*Dispatcher
	name string

	mu       sync.Mutex
	settings *config.Destination // nil while parked or stopped
	health   health
	lines    map[store.Line]*line
	ready    list.List // of *line
	waiting  int
	workers  int       // that have a turn
	idle     chan turn // reaches one that has none
	held     int       // bytes
	gate     *time.Timer
	sweeper  sweeper
	// stuck is set once a line waits behind a head that has failed for longer
	// than hold. The next success has such heads tried again, to pass or step aside.
	stuck bool
}

// A line is the part in memory of a [store.Line].
type line struct {
	id store.Line
	// queue is the front of the line, up to the place last. If more is set, the
	// store may have others behind it.
	queue []store.Delivery
	last  store.Seq
	more  bool
	turns int

	timer   *time.Timer // while waiting
	busy    bool
	loading bool
	woken   bool // an event came during the turn, so a wait must be thought over
	// forgotten is made when a busy line is forgotten, and closed when its turn ends.
	forgotten chan struct{}
}

func newDestination(parent *Dispatcher, name string) *destination {
	d := &destination{Dispatcher: parent, name: name, lines: map[store.Line]*line{}, idle: make(chan turn)}
	d.sweeper.room.L = &d.mu
	return d
}

// configure parks the destination if settings is nil.
func (d *destination) configure(settings *config.Destination) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if reflect.DeepEqual(d.settings, settings) {
		return
	}
	// What the old settings met says nothing of the new.
	d.settings, d.health = settings, health{since: time.Now()}
	d.unstick()
	d.rescan()
	if settings == nil {
		d.forget(everyLine)
		d.sweeper.room.Signal()
		close(d.idle)
		d.idle = make(chan turn)
	}
	d.dispatch()
}

// offer takes those of ds that are for this destination.
func (d *destination) offer(ds []store.Delivery) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.settings == nil {
		return
	}
	for _, delivery := range ds {
		if delivery.Destination != d.name {
			continue
		}
		l := d.lines[delivery.Line]
		switch {
		case l == nil && len(d.lines) >= maxLines:
			d.spill(time.Now())
			continue
		case l == nil:
			l = &line{id: delivery.Line, more: d.sweeper.spilled}
			d.lines[l.id] = l
			if d.health.down() {
				d.ready.PushFront(l) // the best probe: the others may be what is refused
			} else {
				d.ready.PushBack(l)
			}
		default:
			d.wake(l)
		}
		if l.more = l.more || l.loading || d.held >= maxHeldBytes; !l.more {
			d.hold(l, delivery)
		}
	}
	d.dispatch()
}

// hold adds deliveries to the back of what a line has in memory.
func (d *destination) hold(l *line, ds ...store.Delivery) {
	l.queue = append(l.queue, ds...)
	for _, delivery := range ds {
		d.held += len(delivery.Event.Body) + deliveryBytes
		l.last = delivery.Place
	}
}

// release lets go of the first n deliveries of a line.
func (d *destination) release(l *line, n int) {
	for _, delivery := range l.queue[:n] {
		d.held -= len(delivery.Event.Body) + deliveryBytes
	}
	clear(l.queue[:n])
	l.queue = l.queue[n:]
}

// unload has a line start again from what the store holds.
func (d *destination) unload(l *line) {
	d.release(l, len(l.queue))
	l.queue, l.last, l.more = nil, 0, true
}

// schedule takes a line that is in no state, and has it read from the store at due.
func (d *destination) schedule(l *line, due time.Time) {
	d.unload(l)
	switch wait := time.Until(due); {
	case d.settings == nil, wait > 0 && d.waiting >= maxWaitingLines:
		d.evict(l, due)
	case wait > 0:
		d.lines[l.id] = l
		d.waiting++
		l.timer = time.AfterFunc(wait, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.wake(l)
			d.dispatch()
		})
	default:
		d.lines[l.id] = l
		d.ready.PushBack(l)
	}
}

// wake makes a waiting line ready. Its turn decides whether it is early.
func (d *destination) wake(l *line) {
	l.woken = l.busy
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
		d.waiting--
		d.ready.PushBack(l)
	}
}

// evict leaves a line that is in no state to the sweep at due.
func (d *destination) evict(l *line, due time.Time) {
	d.remove(l)
	d.spill(due)
}

func (d *destination) remove(l *line) {
	d.unload(l)
	delete(d.lines, l.id)
}

// unready takes a line out of the ready ones, which may let a sweep go on.
func (d *destination) unready(item *list.Element) *line {
	if d.sweeper.blocked && d.ready.Len() <= sweptLines-sweepChunk {
		d.sweeper.room.Signal()
	}
	return d.ready.Remove(item).(*line)
}

func everyLine(store.Line) bool { return true }

// forget leaves the lines that match to a sweep, and returns the ends of the
// turns that are under way on them.
func (d *destination) forget(match func(store.Line) bool) (turns []<-chan struct{}) {
	for id, l := range d.lines {
		if !match(id) {
			continue
		}
		if d.wake(l); l.busy {
			if l.forgotten == nil {
				l.forgotten = make(chan struct{})
			}
			turns = append(turns, l.forgotten)
		}
	}
	for next := d.ready.Front(); next != nil; {
		item, l := next, next.Value.(*line)
		if next = item.Next(); match(l.id) {
			d.remove(d.unready(item))
			d.rescan()
		}
	}
	return turns
}

// dispatch gives ready lines to workers, as far as the settings allow.
func (d *destination) dispatch() {
	for t, ok := d.take(); ok; t, ok = d.take() {
		select {
		case d.idle <- t:
		default:
			d.running.Go(func() { d.work(t) })
		}
	}
}

// take begins the turn of the next ready line, if a request may start now.
func (d *destination) take() (turn, bool) {
	if d.settings == nil || d.ready.Len() == 0 || d.workers >= d.settings.Concurrency {
		return turn{}, false
	}
	probe, wait := d.health.admit()
	if wait > 0 {
		if d.gate == nil {
			d.gate = time.AfterFunc(min(wait, probeEvery), func() {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.gate = nil
				d.dispatch()
			})
		}
		return turn{}, false
	}
	l := d.unready(d.ready.Front())
	l.busy, l.woken = true, false
	l.turns++
	d.workers++
	return turn{destination: d, line: l, settings: d.settings, queue: l.queue, more: l.more, probe: probe}, true
}

// finish ends a turn, and puts its line in its next state.
func (d *destination) finish(t *turn, next step) {
	l := t.line
	l.busy = false
	d.workers--
	if t.probe {
		d.health.returnProbe()
	}
	d.release(l, next.delivered)
	switch {
	case l.forgotten != nil:
		close(l.forgotten)
		d.remove(l)
		d.rescan()
	case next.reload && l.woken:
		d.schedule(l, time.Time{})
	case next.reload:
		d.schedule(l, next.due)
	case len(l.queue) == 0 && !l.more:
		d.remove(l)
	case len(l.queue) == 0 && l.turns >= fairTurns && d.sweeper.blocked:
		d.evict(l, time.Now())
	default:
		d.ready.PushBack(l)
	}
}

// unstick gives a turn to each conversation that waits.
func (d *destination) unstick() {
	d.stuck = false
	for id, l := range d.lines {
		if id.Aside == 0 {
			d.wake(l)
		}
	}
	if d.sweeper.spilled {
		d.rescan()
	}
}
