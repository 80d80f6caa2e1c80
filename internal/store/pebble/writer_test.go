package pebble

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestOnlyASharedBatchDelaysTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := openOn(t, Options{FS: vfs.NewMem()}), time.Now()
		mustAppend(t, s, numbered(0))
		mustAppend(t, s, numbered(1))
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a caller that is alone waited %v", waited)
		}

		busy := make(chan struct{})
		for range 3 { // the first holds the writer, so the others share the next batch
			go s.write(t.Context(), func(*txn) { <-busy })
			synctest.Wait()
		}
		close(busy)
		synctest.Wait()
		mustAppend(t, s, numbered(2))
		if waited := time.Since(start); waited != spacing {
			t.Errorf("the batch after a shared one waited %v, want %v", waited, spacing)
		}
	})
}
