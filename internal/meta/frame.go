package meta

import (
	"iter"
	"slices"
)

// A frame is a place in an envelope: the member of an object that leads to an
// item. A chain of frames is all that is needed to write the envelope again
// around that item alone.
type frame struct {
	outer *frame
	name  string // never in need of escaping
	list  bool   // the member is an array, and the item one of its elements
	*siblings
}

// siblings are the members of an object that belong to every item under it.
type siblings struct {
	object value
	all    shared
	// essential stands in for all once that is too costly to repeat.
	essential []byte
	// own is for the item being written alone: its contact.
	own []byte
}

// shared is JSON that several items have a claim to.
type shared struct {
	text    []byte
	carried bool // by at least one event
}

// An allowance is how many more bytes may be spent on repeating shared text.
// Without one, a large member beside a thousand items would cost a thousand
// times its size. No body that Meta is known to send comes near it.
type allowance int

func allowanceFor(body []byte) allowance { return allowance(min(64*len(body), 16<<20)) }

// take reports whether an item gets a copy of s. The first always does, so
// nothing is lost.
func (a *allowance) take(s *shared) bool {
	if s.carried {
		if len(s.text) > int(*a) {
			return false
		}
		*a -= allowance(len(s.text))
	}
	s.carried = true
	return true
}

// siblingsOf gathers the members of object, but for those that lead to items.
func siblingsOf(object value, leads func(name, member value) bool) *siblings {
	s := &siblings{object: object}
	text := make([]byte, 0, 256)
	for name, member := range object.members() {
		if !leads(name, member) {
			text = appendMember(text, name.raw(), member)
		}
	}
	s.all.text = object.tree.keep(text)
	return s
}

func appendMember(b []byte, quotedName string, member value) []byte {
	return append(append(append(append(b, quotedName...), ':'), member.raw()...), ',')
}

// essentials returns the members that say whose item it is, and of what kind.
func (s *siblings) essentials() []byte {
	if s.essential == nil {
		s.essential = []byte{}
		for _, name := range []string{"object", "id", "time", "field", "messaging_product", "metadata"} {
			if member := s.object.get(name); member.present() && len(member.raw()) <= maxLabel {
				s.essential = appendMember(s.essential, `"`+name+`"`, member)
			}
		}
	}
	return s.essential
}

// into returns the frame of one member of object, which lies at f.
func (f *frame) into(object value, name string) *frame {
	inner := object.get(name)
	return &frame{outer: f, name: name, siblings: siblingsOf(object, func(_, member value) bool { return member == inner })}
}

// lists names the arrays of items that an object can have.
type lists []string

// name returns which of the lists a member is, or "". An empty or mistyped one
// holds no item, and is kept as a sibling.
func (l lists) name(name, member value) string {
	if member.isList() {
		if i := slices.IndexFunc(l, name.spells); i >= 0 {
			return l[i]
		}
	}
	return ""
}

func (l lists) leads(name, member value) bool { return l.name(name, member) != "" }

// in reports whether object has any item in the lists.
func (l lists) in(object value) bool {
	for name, member := range object.members() {
		if l.leads(name, member) {
			return true
		}
	}
	return false
}

// items yields each element of the lists with its frame, for an object that lies at outer.
func (l lists) items(outer *frame, s *siblings) iter.Seq2[*frame, value] {
	return func(yield func(*frame, value) bool) {
		for name, member := range s.object.members() {
			list := l.name(name, member)
			if list == "" {
				continue
			}
			f := &frame{outer: outer, name: list, list: true, siblings: s}
			for element := range member.elements() {
				if !yield(f, element) {
					return
				}
			}
		}
	}
}

// cut returns the envelope with nothing in it but the item at f.
func (f *frame) cut(item value, a *allowance) []byte {
	b := append(f.open(make([]byte, 0, 1024), a), item.raw()...)
	for ; f != nil; f = f.outer {
		if f.list {
			b = append(b, ']')
		}
		b = append(b, '}')
	}
	return slices.Clone(b)
}

func (f *frame) open(b []byte, a *allowance) []byte {
	if f == nil {
		return b
	}
	b = append(f.outer.open(b, a), '{')
	if a.take(&f.all) {
		b = append(b, f.all.text...)
	} else {
		b = append(b, f.essentials()...)
	}
	b = append(append(append(append(b, f.own...), '"'), f.name...), `":`...)
	if f.list {
		b = append(b, '[')
	}
	return b
}
