package meta

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/bawab/bawab/event"
)

// The objects that Meta names in an envelope.
const (
	objectWhatsApp  = "whatsapp_business_account"
	objectInstagram = "instagram"
	objectPage      = "page"
)

// testAccount is the entry id of the dashboard's samples.
const testAccount = "0"

// maxItems is well above Meta's 1000 updates, and above what 3 MB of history holds.
const maxItems = 50_000

var (
	errNoEnvelope   = errors.New("no known envelope")
	errNotObject    = errors.New("an item that is not an object")
	errTooManyItems = fmt.Errorf("more than %d items", maxItems)
)

// Split returns an event for each item in a webhook's body, in the body's
// order. There is always at least one: a body that is not JSON, has no known
// envelope, or is past the limits of nesting or of items gives a meta.unparsed
// event that holds it.
//
// The events keep no reference to body, and their Data and Raw are as [Clean] gives them.
func Split(app string, body []byte, now time.Time) []event.Event {
	s := &splitter{app: app, now: now.UTC().Truncate(time.Millisecond), allowance: allowanceFor(body)}
	root, err := parse(body)
	if err == nil {
		defer root.release()
		err = s.body(root)
	}
	if err == nil {
		return s.events
	}
	e := source{splitter: s}.event(item{typ: event.MetaUnparsed, data: unparsed(err, body)})
	if errors.Is(err, errNoEnvelope) && root.isObject() {
		e.Raw = []byte(root.raw())
	}
	return []event.Event{e}
}

// OnlyInstagram reports whether everything in body is for the object
// "instagram", which is all that an Instagram app secret vouches for. That holds
// whichever of two repeated names a reader takes.
func OnlyInstagram(body []byte) bool {
	root, err := parse(body)
	if err != nil {
		return false
	}
	defer root.release()
	for _, envelope := range envelopes(root) {
		for name, member := range envelope.members() {
			// Some decoders, Go's among them, match names whatever their case.
			if strings.EqualFold(name.text(), "object") && member.text() != objectInstagram {
				return false
			}
		}
		if !envelope.get("object").present() {
			return false
		}
	}
	return true
}

// envelopes unwraps the array that Instagram's examples put an envelope in.
func envelopes(root value) []value {
	if !root.isList() {
		return []value{root}
	}
	var all []value
	for envelope := range root.elements() {
		all = append(all, envelope)
	}
	return all
}

// A splitter gathers the events of one body.
type splitter struct {
	app       string
	now       time.Time
	allowance allowance
	events    []event.Event
	overflown bool
}

// A source is where in a body items come from.
type source struct {
	*splitter
	object  string
	account event.Account
	sent    time.Time // the entry's time
	field   string    // the change's field, or the entry's list
}

// An item is what has been made of one piece of a body.
type item struct {
	typ string
	// key tells this occurrence from every other of its source. It is nil where nothing does.
	key     []string
	at      time.Time
	contact event.Contact
	aliases []string
	// channel is set for an item in a chat: the group's, or else the contact's.
	channel string
	group   string
	data    []byte
}

func (s *splitter) body(root value) error {
	known := false
	for _, envelope := range envelopes(root) {
		if s.envelope(envelope) {
			known = true
		} else {
			source{splitter: s}.odd(nil, envelope, errNoEnvelope)
		}
	}
	switch {
	case !known:
		return errNoEnvelope
	case s.overflown:
		return errTooManyItems
	default:
		return nil
	}
}

// envelope splits v, and reports whether it is an envelope.
func (s *splitter) envelope(v value) bool {
	src := source{splitter: s, object: v.get("object").label()}
	if src.object == "" {
		return src.sample(v)
	}
	entries := lists{"entry"}
	for f, entry := range entries.items(nil, siblingsOf(v, entries.leads)) {
		src.entry(f, entry)
	}
	return entries.in(v)
}

// sample splits a change as the dashboard displays it, with no envelope, and
// reports whether v is one.
func (s source) sample(v value) bool {
	var f *frame
	if v.get("sample").isObject() {
		f, v = f.into(v, "sample"), v.get("sample")
	}
	content := v.get("value")
	if v.get("field").label() == "" || !content.isObject() {
		return false
	}
	s.object, s.account.ID = "sample", testAccount
	if content.get("messaging_product").text() == WhatsApp {
		s.object = objectWhatsApp
	} else if isMessaging(content) {
		s.object = objectPage
	}
	s.change(f, v)
	return true
}

func (s source) entry(f *frame, entry value) {
	s.account.ID, s.sent = entry.get("id").label(), entry.get("time").time()
	parts := lists{"changes", "messaging", "standby", "changed_fields"}
	if !parts.in(entry) {
		s.change(f, entry) // Instagram Login puts field and value in the entry itself
		return
	}
	for f, part := range parts.items(f, siblingsOf(entry, parts.leads)) {
		s.field = f.name
		switch {
		case f.name == "changes":
			s.change(f, part)
		case f.name == "changed_fields":
			s.add(f, part, s.other(part.label(), part))
		case !part.isObject():
			s.odd(f, part, errNotObject)
		case s.object == objectPage || s.object == objectInstagram:
			s.add(f, part, s.messaging(part))
		default:
			s.add(f, part, s.other(f.name, part))
		}
	}
}

func (s source) change(f *frame, change value) {
	if !change.isObject() {
		s.odd(f, change, errNotObject)
		return
	}
	s.field = change.get("field").label()
	content := change.get("value")
	if !content.present() {
		s.add(f, change, s.other(s.field, change))
		return
	}
	f = f.into(change, "value")
	switch s.object {
	case objectWhatsApp:
		s.whatsApp(f, content)
	case objectPage, objectInstagram:
		s.add(f, content, s.pageChange(content))
	default:
		s.add(f, content, s.other(s.field, content))
	}
}

// other passes v on as it is, under Meta's name for it.
func (s source) other(name string, v value) item {
	it := item{typ: s.typeOf(name), at: timeOf(v), key: s.byContent(v), data: v.quotingIDs()}
	if !v.isObject() {
		it.data = fmt.Appendf(nil, `{"value":%s}`, v.raw())
	}
	return it
}

// odd passes on a piece that cannot be an item, so that it costs its neighbours nothing.
func (s source) odd(f *frame, v value, reason error) {
	if !s.overflown {
		s.add(f, v, item{typ: event.MetaUnparsed, key: s.byContent(v), data: unparsed(reason, []byte(v.raw()))})
	}
}

func unparsed(reason error, body []byte) []byte {
	if utf8.Valid(body) {
		return marshal(&event.Unparsed{Reason: reason.Error(), Body: string(body)})
	}
	return marshal(&event.Unparsed{Reason: reason.Error(), BodyBase64: body})
}

// marshal encodes one of package event's shapes. All that they hold has been
// parsed or checked, so it cannot fail.
func marshal(data any) []byte {
	b, _ := json.Marshal(data, Tolerant)
	return b
}

func timeOf(v value) time.Time {
	return v.get("timestamp").or(v.get("created_time")).or(v.get("metadata").get("timestamp")).time()
}

// byID is the key of an item that has an id, and that of its content if it has none.
func (s source) byID(v value, id string, more ...string) []string {
	if id == "" {
		return s.byContent(v)
	}
	return append(append(make([]string, 0, 2+len(more)), "id", id), more...)
}

// byContent is the key of an item with no id. The same content can rightly
// recur, so it takes a time to make a key. The entry's is the last resort, since
// a retry may not keep it; created_time does not count, as edits share it.
func (s source) byContent(v value) []string {
	switch {
	case !v.get("timestamp").or(v.get("metadata").get("timestamp")).time().IsZero():
		return []string{"content", v.canonical()}
	case !s.sent.IsZero():
		return []string{"content", v.canonical(), strconv.FormatInt(s.sent.UnixMilli(), 10)}
	default:
		return nil
	}
}

// typeOf returns the type of an item that is passed on under Meta's name for it.
func (s source) typeOf(name string) string {
	switch s.object {
	case objectWhatsApp:
		return otherType(WhatsApp, name)
	case objectInstagram:
		return otherType(Instagram, name)
	case objectPage:
		return otherType("facebook", name)
	default:
		return otherType("meta", s.object)
	}
}

// otherType keeps Meta's names from posing as the types that promise a shape.
func otherType(family, name string) string {
	name = word(name)
	typ := family + "." + name
	switch {
	case name == "message", name == "echo", name == "status", name == "comment", typ == event.MetaUnparsed,
		typ == event.WhatsAppPayment, typ == event.WhatsAppFlowError, typ == event.WhatsAppFlowRequest:
		return typ + "_other"
	default:
		return typ
	}
}

// word makes one of Meta's names fit for a filter, a log and a metric's label.
func word(name string) string {
	const longest = 64
	return cmp.Or(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(name[:min(len(name), longest)])), "unknown")
}

// add makes the event for it, which is v at f.
func (s source) add(f *frame, v value, it item) {
	if len(s.events) == maxItems {
		s.overflown = true
		return
	}
	e := s.event(it)
	e.Raw = f.cut(v, &s.allowance)
	s.events = append(s.events, e)
}

func (s source) event(it item) event.Event {
	e := event.Event{
		Type:       it.typ,
		Timestamp:  cmp.Or(it.at, s.sent, s.now),
		ReceivedAt: s.now,
		App:        s.app,
		Account:    s.account,
		Contact:    it.contact,
		Aliases:    it.aliases,
		Test:       s.account.ID == testAccount,
		Data:       it.data,
	}
	// A number can belong to several accounts, and each is sent its items.
	account := cmp.Or(s.account.PhoneNumberID, s.account.ID)
	if it.key == nil || e.Test { // samples are all alike, and each is to be delivered
		e.ID = RandomID()
	} else {
		e.ID = ID(append(append(make([]string, 0, 12), s.app, s.object, account, s.field), it.key...)...)
	}
	chat := Conversation{App: s.app, Channel: it.channel, Account: account, Contact: cmp.Or(it.group, it.contact.ID), Group: it.group != ""}
	if it.channel == WhatsApp {
		chat.Account, chat.AccountID = s.account.PhoneNumberID, s.account.ID
	}
	if chat.complete() {
		e.Conversation = chat.String()
	}
	return e
}
