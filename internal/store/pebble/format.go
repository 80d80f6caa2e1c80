package pebble

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

// format is the version of the layout in the package comment.
const format = 2

// prepare brings db to the current format, if it is new or older, and returns its totals.
func prepare(db *pebble.DB) (totals, error) {
	version, err := get(db, tagged(versionTag), func(v []byte) (int, error) {
		d := codec.Decoder{Rest: v}
		return d.Count(), d.Err
	})
	switch {
	case err != nil:
		return totals{}, err
	case version > format:
		return totals{}, fmt.Errorf("format %d, where this version knows %d: %w", version, format, store.ErrNewerFormat)
	case version == format:
		return get(db, tagged(totalsTag), decodeTotals)
	}
	t, err := get(db, tagged(totalsTag), decodeTotals1) // a new database has none
	if err != nil {
		return totals{}, err
	}
	b := db.NewBatch()
	err = errors.Join(
		b.Set(tagged(versionTag), codec.Value{}.Count(format), nil),
		b.Set(tagged(totalsTag), t.encode(nil), nil),
		b.Commit(pebble.Sync), b.Close())
	if err != nil {
		return totals{}, err
	}
	return prepare(db)
}

// decodeTotals1 reads the totals of format 1, which indexed every delivery at
// once and so ended before the mark.
func decodeTotals1(v []byte) (totals, error) {
	t, err := decodeTotals(codec.Value(slices.Clip(v)).Seq(0))
	t.indexed = t.seq
	return t, err
}
