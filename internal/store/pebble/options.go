package pebble

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

func (s *Store) options() *pebble.Options {
	opts := &pebble.Options{
		FS:     s.disk,
		Logger: logger{s.log},
		// Named, because FormatNewest would move with the library.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// The memtables count against the cache. What is left holds the filters
		// and indexes of some ten million ids.
		CacheSize:    48 << 20,
		MemTableSize: 8 << 20,
		// Ids are hashes, so each compaction of level 0 rewrites all of them that
		// the next level holds. It is therefore made rare, and that level small.
		L0CompactionThreshold: 10,
		L0StopWritesThreshold: 40,
		LBaseMaxBytes:         16 << 20,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { s.log.Error("the store's upkeep failed", "error", err) },
		},
	}
	opts.Levels[0] = pebble.LevelOptions{BlockSize: 8 << 10, FilterPolicy: bloom.FilterPolicy(10)}
	opts.Experimental.SpanPolicyFunc = func(first []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, tableEnd(first), nil
	}
	// The usual scheduler looks ten times a second whether it may run more
	// compactions at once. Here that number is always one.
	opts.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	return opts
}

// tableSeqs is how many seqs a table of events, or of deliveries, may span.
const tableSeqs = 1 << 14

// tableEnd returns the key before which a table that starts with first must end.
//
// Each kind of key gets tables of its own. Events are written in order, so theirs
// are then seldom rewritten for the sake of the keys that are hashes. They also end
// at round seqs, so that deleting events far apart rewrites none of those between.
func tableEnd(first key) key {
	if tag := first[0]; (tag == eventTag || tag == deliveryTag) && len(first) >= len(eventKey(0)) {
		return tagged(tag).seq(first.seqAt(1) | (tableSeqs - 1)).end()
	}
	return tagged(first[0]).end()
}

// logger is Pebble's view of the log.
type logger struct{ *slog.Logger }

func (l logger) Infof(string, ...any)              {}
func (l logger) Errorf(format string, args ...any) { l.Error("store: " + fmt.Sprintf(format, args...)) }

// Fatalf must not return: Pebble would go on as if a failed write had
// succeeded. All that was acknowledged is recovered at the next start.
func (l logger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	os.Exit(1)
}
