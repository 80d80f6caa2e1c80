package pebble

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bawab/bawab/internal/store"
)

func TestErasingRewritesOnlyTheTablesOfItsEvents(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	random := rand.NewChaCha8([32]byte{})
	events := make([]*store.Event, 2*tableSeqs+1)
	for n := range events {
		events[n] = numbered(n)
		events[n].Body, events[n].Destinations = make([]byte, 32), nil
		random.Read(events[n].Body) // which no compression hides
	}
	if _, err := s.Append(t.Context(), events); err != nil {
		t.Fatal(err)
	}
	if err := s.purge(t.Context()); err != nil {
		t.Fatal(err)
	}
	filesWith := func(e *store.Event) (found []string) {
		names, _ := filepath.Glob(filepath.Join(dir, "events", "*"))
		for _, name := range names {
			if data, _ := os.ReadFile(name); bytes.Contains(data, e.Body) {
				found = append(found, filepath.Base(name))
			}
		}
		return found
	}
	first, between, last := events[0], events[tableSeqs], events[2*tableSeqs]
	before := filesWith(between)
	if len(filesWith(first)) == 0 || len(before) == 0 || len(filesWith(last)) == 0 {
		t.Fatal("the events are not legible on the disk, so their absence would prove nothing")
	}

	if _, err := s.Erase(t.Context(), []store.Seq{first.Seq, last.Seq}); err != nil {
		t.Fatal(err)
	}
	if left := slices.Concat(filesWith(first), filesWith(last)); len(left) > 0 {
		t.Errorf("%v still hold an erased event", left)
	}
	if after := filesWith(between); !slices.Equal(after, before) {
		t.Errorf("an event between them moved from %v to %v", before, after)
	}
}
