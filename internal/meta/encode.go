package meta

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bawab/bawab/event"
)

// Tolerant is for any JSON that holds an event, or a part of one. It keeps
// repeated names, reads what Meta passes on from phones, and writes that as valid
// UTF-8 with no needless escapes: a lone surrogate or a stray byte becomes U+FFFD.
var Tolerant = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// An encoding is the room that [Encode] works in.
type encoding struct {
	head event.Event
	text bytes.Buffer
}

var encodings = sync.Pool{New: func() any { return new(encoding) }}

// Encode returns an event as compact JSON in valid UTF-8, with raw as its last
// member. Data and Raw are copied unread, so they must be as [Clean] gives them.
func Encode(e event.Event) ([]byte, error) {
	room, _ := encodings.Get().(*encoding)
	defer encodings.Put(room)
	room.head = e
	room.head.Timestamp, room.head.ReceivedAt = e.Timestamp.UTC(), e.ReceivedAt.UTC()
	room.head.Data, room.head.Raw = nil, nil
	room.text.Reset()
	if err := json.MarshalWrite(&room.text, &room.head, Tolerant); err != nil {
		return nil, fmt.Errorf("encode event %s: %w", e.ID, err)
	}
	head := bytes.TrimSuffix(room.text.Bytes(), []byte("}"))
	return bytes.Join([][]byte{head, nameFor(`,"data":`, e.Data), e.Data, nameFor(`,"raw":`, e.Raw), e.Raw, {'}'}}, nil), nil
}

// nameFor leaves out the name of a member that has no value.
func nameFor(name string, member []byte) []byte {
	if len(member) == 0 {
		return nil
	}
	return []byte(name)
}

// Clean returns JSON as an event holds it: with no white space, and with strings
// as [Tolerant] writes them.
func Clean(text []byte) ([]byte, error) { return jsontext.AppendFormat(nil, text, Tolerant) }

// Decode reads an encoded event, or its Data, into v. Unlike a strict decoder
// it accepts the repeated names that an event keeps from Meta's JSON.
func Decode(encoded []byte, v any) error {
	return json.Unmarshal(encoded, v, Tolerant)
}

// Raw returns what Meta would have sent for an encoded event alone: its raw
// member, or the very body that could not be parsed. It returns nil for an
// event that did not come from a webhook.
func Raw(body []byte) []byte {
	var e struct {
		Type string         `json:"type"`
		Data jsontext.Value `json:"data"`
		Raw  jsontext.Value `json:"raw"`
	}
	if Decode(body, &e) != nil {
		return nil
	}
	var unparsed event.Unparsed
	if e.Raw == nil && e.Type == event.MetaUnparsed && Decode(e.Data, &unparsed) == nil {
		return bytes.Join([][]byte{[]byte(unparsed.Body), unparsed.BodyBase64}, nil)
	}
	return e.Raw
}
