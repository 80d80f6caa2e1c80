package pebble

import (
	"time"

	"github.com/bawab/bawab/internal/store"
	"github.com/bawab/bawab/internal/store/codec"
)

// A memo is the value of a k key. The zero memo stands for none.
type memo struct {
	until time.Time
	// event is set in the memo of an event's id, which doubles as the index by
	// id and so outlasts until for as long as the event does.
	event store.Seq
	value []byte
}

func (m memo) encode(v codec.Value) codec.Value {
	return append(v.Number(uint64(max(m.until.Unix(), 0))).Seq(m.event), m.value...)
}

func decodeMemo(v []byte) (memo, error) {
	d := codec.Decoder{Rest: v}
	m := memo{until: time.Unix(int64(d.Number()), 0), event: d.Seq()}
	m.value = append(m.value, d.Rest...)
	return m, d.Err
}

// totals is the value of the t key.
type totals struct {
	seq      store.Seq
	commit   uint64
	indexed  store.Seq                // every pending delivery of an event up to it has its q and s keys
	backlogs map[string]store.Backlog // without Oldest
}

func (t totals) encode(v codec.Value) codec.Value {
	v = v.Seq(t.seq).Number(t.commit).Count(len(t.backlogs))
	for _, b := range t.backlogs {
		v = v.Text(b.Destination).Count(b.Pending).Count(b.Dead)
	}
	return v.Seq(t.indexed)
}

func decodeTotals(v []byte) (totals, error) {
	d := codec.Decoder{Rest: v}
	t := totals{seq: d.Seq(), commit: d.Number(), backlogs: map[string]store.Backlog{}}
	for range d.Length() {
		b := store.Backlog{Destination: d.Text(), Pending: d.Count(), Dead: d.Count()}
		t.backlogs[b.Destination] = b
	}
	t.indexed = d.Seq()
	return t, d.Err
}
