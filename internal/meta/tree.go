package meta

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxDepth is far beyond what Meta sends, and keeps an event, even with a
	// Flow's answers inside it, well within the 512 levels that PHP decodes.
	maxDepth = 128
	// maxPooledNodes keeps a rare large body from holding memory for good.
	maxPooledNodes = 1 << 16
)

var (
	errNotJSON = errors.New("not JSON")
	errTooDeep = fmt.Errorf("nested more than %d levels deep", maxDepth)
)

// A tree is a JSON text in the form that [Clean] gives, and the offsets of what
// it holds. The text is read once, and any part of it can go into an event as it is.
type tree struct {
	text  string
	nodes []node // in the order of the text; a member is two: its name, then its value
	// spare is room for text that is needed only as long as the tree.
	spare []byte

	input   bytes.Buffer
	decoder jsontext.Decoder
	clean   []byte // becomes text
}

type node struct {
	start, end int32 // in the text
	next       int32 // the first node that is not inside this one
	escaped    bool  // a string with a backslash in it
}

var trees = sync.Pool{New: func() any { return new(tree) }}

// parse returns the value that text holds. Release it when done.
func parse(text []byte) (value, error) {
	t, _ := trees.Get().(*tree)
	t.nodes, t.clean, t.input = t.nodes[:0], slices.Grow(t.clean[:0], len(text)), *bytes.NewBuffer(text)
	t.decoder.Reset(&t.input, Tolerant)
	if err := t.read(t.decoder.PeekKind(), 0); err != nil {
		return value{}, err
	}
	if _, err := t.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return value{}, errNotJSON
	}
	t.text, t.spare = string(t.clean), t.spare[:0]
	return value{t, 0}, nil
}

// release ends the use of every value in v's tree. Strings read from it stay good.
func (v value) release() {
	if t := v.tree; len(t.nodes) <= maxPooledNodes && cap(t.clean) <= 16*maxPooledNodes {
		t.text, t.input = "", bytes.Buffer{}
		trees.Put(t)
	}
}

// read takes in the decoder's next value, which is of a kind.
func (t *tree) read(kind jsontext.Kind, depth int) error {
	d, at := &t.decoder, len(t.nodes)
	t.nodes = append(t.nodes, node{start: int32(len(t.clean))})
	if kind == '{' || kind == '[' {
		if err := t.readInside(kind, depth); err != nil {
			return err
		}
	} else if scalar, err := d.ReadValue(); err == nil {
		t.nodes[at].escaped = t.appendScalar(scalar)
	} else {
		return errNotJSON
	}
	t.nodes[at].end, t.nodes[at].next = int32(len(t.clean)), int32(len(t.nodes))
	return nil
}

func (t *tree) readInside(opening jsontext.Kind, depth int) error {
	if depth == maxDepth {
		return errTooDeep
	}
	d := &t.decoder
	if _, err := d.ReadToken(); err != nil {
		return errNotJSON
	}
	t.clean = append(t.clean, byte(opening))
	kind := d.PeekKind()
	for n := 0; kind != '}' && kind != ']'; n, kind = n+1, d.PeekKind() {
		if opening == '{' && n%2 == 1 {
			t.clean = append(t.clean, ':')
		} else if n > 0 {
			t.clean = append(t.clean, ',')
		}
		if err := t.read(kind, depth+1); err != nil {
			return err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return errNotJSON
	}
	t.clean = append(t.clean, byte(kind))
	return nil
}

// appendScalar reports whether what it has written has an escape.
func (t *tree) appendScalar(scalar []byte) (escaped bool) {
	if bytes.IndexByte(scalar, '\\') < 0 && utf8.Valid(scalar) {
		t.clean = append(t.clean, scalar...)
		return false
	}
	// The only error left is invalid Unicode, which is replaced.
	start := len(t.clean)
	t.spare, _ = jsontext.AppendUnquote(t.spare[:0], scalar)
	t.clean, _ = jsontext.AppendQuote(t.clean, t.spare)
	return len(t.clean)-start > len(t.spare)+len(`""`)
}

// keep returns a copy of text that is good until the tree is released.
func (t *tree) keep(text []byte) []byte {
	start := len(t.spare)
	t.spare = append(t.spare, text...)
	return slices.Clip(t.spare[start:])
}
