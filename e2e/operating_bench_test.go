package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bawab/bawab/internal/admin/admintest"
	"github.com/bawab/bawab/internal/store/pebble"
)

var storedEvents = flag.Int("stored", 1_000_000, "events in the store of BenchmarkLookUp")

// BenchmarkLookUp times the admin API and the commands of a gateway with a
// large store. Besides the mean it reports the slowest run, the first included.
//
//	go test ./e2e -run '^$' -bench LookUp -benchtime 20x
func BenchmarkLookUp(b *testing.B) {
	g := newGateway(b, gatewayOptions{App: startApp(b)})
	s, err := pebble.Open(filepath.Join(g.Dir, "bawab-data"), pebble.Options{})
	if err != nil {
		b.Fatal(err)
	}
	history := admintest.Fill(b, s, *storedEvents)
	if err := s.Close(); err != nil {
		b.Fatal(err)
	}
	g.Start()

	measure := func(name, want string, look func() string) {
		b.Run(name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				start := time.Now()
				if got := look(); !strings.Contains(got, want) {
					b.Fatalf("no %q in %.200s", want, got)
				}
				slowest = max(slowest, time.Since(start))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
	}
	for _, call := range []struct{ name, path, want string }{
		{"status", "/admin/status", "dead_deliveries"},
		{"metrics", "/metrics", "bawab_backlog_deliveries"},
		{"event", "/admin/events/" + history.ID, history.Contact},
		{"newest", "/admin/events", "evt_"},
		{"contact", "/admin/events?contact=" + history.Contact, history.ID},
		{"busy contact", "/admin/events?contact=" + history.BusyContact, "evt_"},
		{"conversation", "/admin/events?conversation=" + history.Conversation, history.ID},
		{"dead", "/admin/events?state=dead", "evt_"},
		{"unrouted", "/admin/events?state=unrouted", "evt_"},
		{"hours ago", "/admin/events?until=12h", "evt_"},
		{"absent text", "/admin/events?text=absent", `"events":[]`},
	} {
		measure(call.name, call.want, func() string { return string(g.Admin(http.MethodGet, call.path, nil).Body) })
	}
	measure("events list --contact", history.ID, func() string { return g.Run("events", "list", "--contact", history.Contact).Stdout })
	measure("events list --text", "", func() string { return g.Run("events", "list", "--text", "absent").Stdout })

	// These change the store, so each is timed once.
	for _, command := range [][]string{
		{"events", "replay", "--state", "dead"},
		{"events", "replay", "--contact", history.BusyContact},
		{"events", "erase", history.ID},
		{"events", "erase", "--contact", history.Contact},
		{"events", "erase", "--contact", history.BusyContact},
	} {
		start := time.Now()
		if result := g.Run(command...); result.Code != 0 {
			b.Errorf("%v: %+v", command, result)
		} else {
			fmt.Printf("%s in %s\n", strings.TrimSpace(result.Stdout), time.Since(start).Round(time.Millisecond))
		}
	}
}
