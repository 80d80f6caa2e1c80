//go:build linux && faults

package faults

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bawab/bawab/bench/rig"
)

// idBytes is about what a remembered id takes on disk. Ids outlast the soak.
const idBytes = 45

// Two kinds of descriptor have a bound, since they need not level off.
const (
	// maxSockets are those of the load, those to the app with as many being
	// closed, the listeners and this test's own. They follow the latest pause.
	maxSockets = 64 + 2*64 + 2 + 1
	// maxTables are the store's: up to ten flushes of six kinds of key that wait
	// to be compacted, and those of the ids, which grow in number throughout.
	maxTables = 10*6 + 40
)

func TestSoakLevelsOff(t *testing.T) {
	const quarters, samplesInQuarter = 4, 60
	length, store := sized(20*time.Minute, 8*time.Second), t.TempDir()
	s := newScene(t, store, rig.Traffic{Rate: 500, Statuses: true}, "BAWAB_RETENTION=30s")
	must(t, s.app.Start())
	var mostSockets, mostTables int
	gauges := []struct {
		name string
		read func() float64
	}{
		{"resident MB", func() float64 { return s.metric("process_resident_memory_bytes") / 1e6 }},
		{"goroutines", func() float64 { return s.metric("go_goroutines") }},
		{"other open files", func() float64 {
			sockets, tables, others := s.descriptors()
			mostSockets, mostTables = max(mostSockets, sockets), max(mostTables, tables)
			return float64(others)
		}},
		{"disk MB", func() float64 { return folderMB(store) }},
		{"disk MB less ids", func() float64 { return folderMB(store) - float64(s.load.Answered.Load())*idBytes/1e6 }},
	}
	samples := make([][]float64, len(gauges))
	stop := s.keepSending()
	for range quarters * samplesInQuarter {
		time.Sleep(length / quarters / samplesInQuarter)
		for i, gauge := range gauges {
			samples[i] = append(samples[i], gauge.read())
		}
	}
	stop()
	tally := s.drain()
	t.Logf("%d events in %v, %d repeats, peak %v MB, %d sockets and %d tables", tally.Events, length, tally.Repeats, s.peakMB(), mostSockets, mostTables)
	if mostSockets > maxSockets || mostTables > maxTables {
		t.Errorf("want at most %d sockets and %d tables open", maxSockets, maxTables)
	}

	for i, gauge := range gauges {
		var medians []float64
		for quarter := range slices.Chunk(samples[i], samplesInQuarter) {
			medians = append(medians, slices.Sorted(slices.Values(quarter))[samplesInQuarter/2])
		}
		t.Logf("%s, median of each quarter: %.0f", gauge.name, medians)
		// The first quarter fills the caches, and the short form ends before they are full.
		if !testing.Short() && gauge.name != "disk MB" && medians[3] > 1.2*medians[1] {
			t.Errorf("%s grew by more than a fifth from the second quarter to the last", gauge.name)
		}
	}
}

// descriptors counts what the gateway has open. A table that has been deleted is among the others.
func (s *scene) descriptors() (sockets, tables, others int) {
	process, err := procfs.NewProc(s.gateway.PID())
	must(s.t, err)
	targets, err := process.FileDescriptorTargets()
	must(s.t, err)
	for _, target := range targets {
		switch {
		case strings.HasPrefix(target, "socket:"):
			sockets++
		case strings.HasSuffix(target, ".sst"):
			tables++
		default:
			others++
		}
	}
	return sockets, tables, others
}

func (s *scene) metric(name string) float64 {
	page, err := s.gateway.Get("/metrics")
	must(s.t, err)
	_, rest, _ := strings.Cut(page, "\n"+name+" ")
	number, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(number, 64)
	must(s.t, err)
	return value
}
