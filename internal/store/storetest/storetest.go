// Package storetest is the contract of package store, as tests that every
// engine passes.
package storetest

import (
	"testing"

	"github.com/bawab/bawab/internal/store"
)

// A Site is an empty folder or database, for one test.
type Site struct {
	// Open opens the store that is there, or makes it.
	Open func() (store.Store, error)
	// Upgrade marks the store, which is closed, as written by a later version.
	Upgrade func() error
}

// Run tests an engine. It calls newSite once for each test.
func Run(t *testing.T, newSite func(*testing.T) Site) {
	for _, test := range []struct {
		name string
		run  func(*rig)
	}{
		{"AppendKeepsEveryField", appendKeepsEveryField},
		{"AppendOrder", appendOrder},
		{"Duplicates", duplicates},
		{"ConcurrentDuplicates", concurrentDuplicates},
		{"IDLifetime", idLifetime},
		{"OddBytes", oddBytes},
		{"Replay", replay},
		{"ReplayMany", replayMany},
		{"ReplayToNewDestination", replayToNewDestination},
		{"Erase", erase},
		{"EraseMany", eraseMany},
		{"EraseOutlastsSettlement", eraseOutlastsSettlement},
		{"Backlogs", backlogs},
		{"Heads", heads},
		{"Load", load},
		{"LoadAndOfferAgree", loadAndOfferAgree},
		{"Settle", settle},
		{"SettleIsDurableUnasked", settleIsDurableUnasked},
		{"StepAside", stepAside},
		{"Batch", batch},
		{"ListFilters", listFilters},
		{"ListCursors", listCursors},
		{"ListByTime", listByTime},
		{"TailMissesNothing", tailMissesNothing},
		{"Expire", expire},
		{"ExpireFollowsLastDelivery", expireFollowsLastDelivery},
		{"ExpireMany", expireMany},
		{"ExpireSparesMemos", expireSparesMemos},
		{"Memos", memos},
		{"ConcurrentClaims", concurrentClaims},
		{"Reopen", reopen},
		{"Closed", closed},
		{"NewerFormat", newerFormat},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(newRig(t, newSite(t)))
		})
	}
}
