package meta

import (
	"bytes"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// maxLabel bounds the ids and names that many events may each repeat.
const maxLabel = 512

// A value is a place in a tree. The zero value is an absent one. Asking a value
// for what it does not have gives an empty answer, never an error.
type value struct {
	tree *tree
	at   int32
}

// raw returns the value as JSON.
func (v value) raw() string {
	if v.tree == nil {
		return ""
	}
	n := v.tree.nodes[v.at]
	return v.tree.text[n.start:n.end]
}

func (v value) kind() jsontext.Kind {
	if v.tree == nil {
		return 'n'
	}
	first := v.tree.text[v.tree.nodes[v.at].start]
	if first == '-' || '0' <= first && first <= '9' {
		return '0'
	}
	return jsontext.Kind(first)
}

func (v value) present() bool  { return v.kind() != 'n' }
func (v value) isObject() bool { return v.kind() == '{' }
func (v value) isTrue() bool   { return v.kind() == 't' }

// isList reports whether v is an array with something in it.
func (v value) isList() bool { return v.kind() == '[' && v.tree.nodes[v.at].next > v.at+1 }

// members yields an object's names and values.
func (v value) members() iter.Seq2[value, value] {
	return func(yield func(name, member value) bool) {
		if !v.isObject() {
			return
		}
		nodes := v.tree.nodes
		for at := v.at + 1; at < nodes[v.at].next; at = nodes[at+1].next {
			if !yield(value{v.tree, at}, value{v.tree, at + 1}) {
				return
			}
		}
	}
}

// elements yields what an array holds.
func (v value) elements() iter.Seq[value] {
	return func(yield func(value) bool) {
		if v.kind() != '[' {
			return
		}
		nodes := v.tree.nodes
		for at := v.at + 1; at < nodes[v.at].next; at = nodes[at].next {
			if !yield(value{v.tree, at}) {
				return
			}
		}
	}
}

// get returns a member. Of repeated names the last counts, as in PHP and
// JavaScript. It looks at every member, so what items share is read once for
// them all and never once for each.
func (v value) get(name string) value {
	var found value
	for key, member := range v.members() {
		if key.spells(name) {
			found = member
		}
	}
	return found
}

// spells reports whether v, which is a string, is s.
func (v value) spells(s string) bool {
	n := &v.tree.nodes[v.at]
	if n.escaped {
		return v.text() == s
	}
	return v.tree.text[n.start+1:n.end-1] == s
}

// or returns v, or other if v is absent or null.
func (v value) or(other value) value {
	if v.present() {
		return v
	}
	return other
}

// text returns a string, or a number's digits as they were written.
func (v value) text() string {
	switch raw := v.raw(); v.kind() {
	case '0':
		return raw
	case '"':
		if !v.tree.nodes[v.at].escaped {
			return raw[1 : len(raw)-1]
		}
		text, _ := jsontext.AppendUnquote(make([]byte, 0, 256), raw) // it has been parsed once
		return string(text)
	default:
		return ""
	}
}

// label is text for an id or a name. What no store could index is no label, and
// is left to raw.
func (v value) label() string {
	if text := v.text(); len(text) <= maxLabel && strings.IndexByte(text, 0) < 0 {
		return text
	}
	return ""
}

// integer returns the whole part of a number, quoted or not.
func (v value) integer() int64 {
	whole, _, _ := strings.Cut(v.text(), ".")
	if whole == "" {
		return 0
	}
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func (v value) float() (float64, bool) {
	f, err := strconv.ParseFloat(v.text(), 64)
	return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

// time reads Unix seconds or milliseconds: Meta uses both, even for one member.
func (v value) time() time.Time {
	const (
		mostSeconds = 1e11 // the year 5138
		mostMillis  = 1000 * mostSeconds
	)
	switch n := v.integer(); {
	case n <= 0 || n > mostMillis:
		return time.Time{}
	case n > mostSeconds:
		return time.UnixMilli(n).UTC()
	default:
		return time.Unix(n, 0).UTC()
	}
}

// canonical returns the value spelt in one way whatever the order of its
// members was. Numbers stay as written.
func (v value) canonical() string {
	text := jsontext.Value(v.raw())
	_ = text.Format(Tolerant, jsontext.ReorderRawObjects(true)) // it has been parsed once
	return string(text)
}

// quotingIDs returns a copy of the value in which every id is a string, since
// JavaScript and PHP round long numbers. It returns nil for an absent value.
func (v value) quotingIDs() []byte {
	if !v.present() {
		return nil
	}
	return v.appendQuotingIDs(make([]byte, 0, len(v.raw())+8), false)
}

func (v value) appendQuotingIDs(b []byte, isID bool) []byte {
	switch kind := v.kind(); {
	case kind == '{':
		b = append(b, '{')
		for name, member := range v.members() {
			b = append(appendName(b, name.raw()), ':')
			// An id that has changed is an object: {"previous": 1, "current": 2}.
			named := namesID(name.text()) || isID && (name.spells("previous") || name.spells("current"))
			b = append(member.appendQuotingIDs(b, named), ',')
		}
		return append(bytes.TrimSuffix(b, []byte(",")), '}')
	case kind == '[':
		b = append(b, '[')
		for element := range v.elements() {
			b = append(element.appendQuotingIDs(b, isID), ',')
		}
		return append(bytes.TrimSuffix(b, []byte(",")), ']')
	case kind == '0' && isID:
		return append(append(append(b, '"'), v.raw()...), '"')
	default:
		return append(b, v.raw()...)
	}
}

// appendName replaces a leading NUL, which a customer can put in a Flow's
// answers and for which PHP's json_decode refuses the whole event.
func appendName(b []byte, quoted string) []byte {
	if rest, ok := strings.CutPrefix(quoted, `"\u0000`); ok {
		return append(append(b, `"\ufffd`...), rest...)
	}
	return append(b, quoted...)
}

func namesID(name string) bool {
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "id", "ids", "mid", "mids":
		return true
	default:
		return name == "user_ref"
	}
}
