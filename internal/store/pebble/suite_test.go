package pebble

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
	"github.com/bawab/bawab/internal/store/storetest"
)

var writeFixture = flag.Bool("write-fixture", false, "write the current format's fixture, once that format is final")

// TestMain has the properties draw the same cases on every run, unless -rapid.seed is given.
func TestMain(m *testing.M) {
	flag.Set("rapid.seed", "1")
	m.Run()
}

func siteIn(dir string) storetest.Site {
	return storetest.Site{
		Open: func() (store.Store, error) { return Open(dir, Options{}) },
		Upgrade: func() error {
			s, err := Open(dir, Options{})
			if err != nil {
				return err
			}
			return errors.Join(s.db.Set(tagged(versionTag), codec.Value{}.Count(format+1), pebble.Sync), s.Close())
		},
	}
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Site { return siteIn(filepath.Join(t.TempDir(), "data")) })
}

func TestEveryFormatOpens(t *testing.T) {
	fixture := func(n int) string { return fmt.Sprint("testdata/format", n) }
	if *writeFixture {
		storetest.WriteFixture(t, siteIn(fixture(format)))
	}
	for n := 1; n <= format; n++ {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(fixture(n))); err != nil {
			t.Fatal(err)
		}
		storetest.CheckFixture(t, siteIn(dir))
	}
}
