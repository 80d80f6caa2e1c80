package pebble

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

// Options are the optional settings of [Open].
type Options struct {
	// MinFreeBytes is the free space below which the store drops delivered
	// history early and, when that does not help, refuses events.
	MinFreeBytes uint64
	// Log defaults to none.
	Log *slog.Logger
	// FS defaults to the operating system's.
	FS vfs.FS
}

// Store implements [store.Store].
type Store struct {
	dir   string
	log   *slog.Logger
	disk  *disk
	floor uint64
	space atomic.Pointer[space]

	// open guards db against being reopened under a reader. The writer, which
	// alone reopens it, reads it freely. It is nil while broken says why.
	open   sync.RWMutex
	db     *pebble.DB
	broken error

	// mu guards what waits for the writer.
	mu      sync.Mutex
	next    *group
	settled []store.Delivery // until they are durable
	closed  bool

	wake        chan struct{}
	settleTimer *time.Timer
	stopped     chan struct{}

	// offering makes one step of offering deliveries and letting readers see them.
	offering  sync.Mutex
	consumer  store.Consumer
	published progress
	// queueRead is when the queue was last read, rather than taken from offers.
	queueRead atomic.Pointer[time.Time]

	// history is held by all that revives or removes ended deliveries, so that
	// such work can read at leisure and trouble the writer only to write.
	history sync.Mutex
	swept   time.Time
}

var _ store.Store = (*Store)(nil)

// Open opens the store in the folder dir, and makes it if there is none.
func Open(dir string, opts Options) (*Store, error) {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	if opts.FS == nil {
		opts.FS = privateFS{vfs.Default}
	}
	s := &Store{
		dir:     opts.FS.PathJoin(dir, "events"),
		log:     opts.Log,
		disk:    newDisk(opts.FS, opts.Log),
		floor:   opts.MinFreeBytes,
		next:    newGroup(),
		wake:    make(chan struct{}, 1),
		stopped: make(chan struct{}),
	}
	w := &writer{Store: s, erased: map[store.Seq]uint64{}, memos: map[store.Key]memo{}, scratch: make(codec.Value, 0, 16<<10)}
	err := w.openDB()
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("open the store in %s: another bawab is using it; stop that one, or use PostgreSQL for several", dir)
	} else if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	s.published = w.totals.progress()
	s.queueRead.Store(&time.Time{})
	s.disk.patient.Store(true)
	s.measure(false)
	s.settleTimer = time.AfterFunc(settleDelay, s.wakeWriter)
	go w.run()
	return s, nil
}

// openDB sets db, and takes up where it left off.
func (w *writer) openDB() error {
	db, err := pebble.Open(w.dir, w.options())
	if err != nil {
		return err
	}
	t, err := prepare(db)
	if err == nil {
		err = readDB(db, t.progress(), func(v *view) { w.arrivals = v.arrivals() })
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	w.db, w.totals = db, t
	return nil
}

// get decodes the value of k, and returns the zero T if there is none.
func get[T any](db *pebble.DB, k key, decode func([]byte) (T, error)) (decoded T, err error) {
	v, closer, err := db.Get(k)
	if errors.Is(err, pebble.ErrNotFound) {
		return decoded, nil
	} else if err != nil {
		return decoded, err
	}
	decoded, err = decode(v)
	return decoded, errors.Join(err, closer.Close())
}

// Close implements [store.Store]. If the disk is refusing writes it returns the
// reason at once, and the folder stays locked until the process ends.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.wakeWriter()
	stall := s.disk.stall.Load()
	select {
	case <-s.stopped:
	case <-stall.begun:
		return stall.err
	}
	s.settleTimer.Stop()
	s.open.Lock()
	defer s.open.Unlock()
	return s.closeDB(store.ErrClosed)
}

// closeDB needs open to be locked. Readers then get the reason.
func (s *Store) closeDB(reason error) error {
	db := s.db
	s.db, s.broken = nil, reason
	if db == nil {
		return nil
	}
	return db.Close()
}
