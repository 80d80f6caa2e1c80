package meta_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/meta"
)

var now = time.Date(2027, 1, 2, 9, 15, 4, 512e6, time.UTC)

// TestMain has the properties draw the same cases on every run, unless -rapid.seed is given.
func TestMain(m *testing.M) {
	flag.Set("rapid.seed", "1")
	m.Run()
}

func envelope(object string, entries ...string) string {
	return `{"object":"` + object + `","entry":[` + strings.Join(entries, ",") + `]}`
}

func entry(changes ...string) string {
	return `{"id":"WABA","changes":[` + strings.Join(changes, ",") + `]}`
}

func change(field, members string) string {
	return `{"field":"` + field + `","value":{"messaging_product":"whatsapp","metadata":{"display_phone_number":"15550001111","phone_number_id":"PHONE"},` + members + `}}`
}

// whatsApp returns a body with one change, whose value has the members.
func whatsApp(field, members string) string {
	return envelope("whatsapp_business_account", entry(change(field, members)))
}

func message(members string) string {
	return whatsApp("messages", `"messages":[{"id":"M","from":"1","timestamp":"1700000000",`+members+`}]`)
}

func status(members string) string {
	return whatsApp("messages", `"statuses":[{"id":"M","timestamp":"1700000000",`+members+`}]`)
}

func messaging(object, members string) string {
	return envelope(object, `{"id":"ACCOUNT","time":1700000009000,"messaging":[{"sender":{"id":"U"},"recipient":{"id":"ACCOUNT"},"timestamp":1700000000123,`+members+`}]}`)
}

func changed(object, field, value string) string {
	return envelope(object, `{"id":"ACCOUNT","time":1700000009,"changes":[{"field":"`+field+`","value":`+value+`}]}`)
}

var schema = sync.OnceValue(func() *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(event.Schema()))
	if err != nil {
		panic(err)
	}
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	if err := c.AddResource("event.json", document); err != nil {
		panic(err)
	}
	return c.MustCompile("event.json")
})

// fataler is what testing and rapid have in common.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// split returns the events of a body as an app reads them, having checked what
// must hold for every event.
func split(t fataler, body string) []event.Event {
	t.Helper()
	input := []byte(body)
	events := meta.Split("default", input, now)
	if len(events) == 0 || string(input) != body {
		t.Fatalf("%d events, and the body is now %q", len(events), input)
	}
	clear(input) // the listener reuses it
	for i, e := range events {
		record, err := meta.Record(e)
		if err != nil {
			t.Fatalf("Record: %v", err)
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(record.Body))
		if err != nil || !utf8.Valid(record.Body) {
			t.Fatalf("not JSON in UTF-8 (%v): %q", err, record.Body)
		}
		if clean, err := meta.Clean(record.Body); err != nil || !bytes.Equal(clean, record.Body) {
			t.Fatalf("got  %s\nwant %s (%v)", record.Body, clean, err)
		}
		if err := schema().Validate(document); err != nil {
			t.Fatalf("%v\n%s", err, record.Body)
		}
		if _, err := meta.ParseConversation(e.Conversation); e.Conversation != "" && err != nil {
			t.Fatalf("conversation %q: %v", e.Conversation, err)
		}
		events[i] = event.Event{}
		if err := meta.Decode(record.Body, &events[i]); err != nil {
			t.Fatalf("Decode: %v", err)
		}
	}
	return events
}

func one(t fataler, body string) event.Event {
	t.Helper()
	events := split(t, body)
	if len(events) != 1 {
		t.Fatalf("%d events, want 1", len(events))
	}
	return events[0]
}

func wantJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	a, errGot := jsonschema.UnmarshalJSON(bytes.NewReader(got))
	b, errWant := jsonschema.UnmarshalJSON(strings.NewReader(want))
	if errGot != nil || errWant != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func dataOf[T any](t *testing.T, e event.Event) (data T) {
	t.Helper()
	if err := json.Unmarshal(e.Data, &data); err != nil {
		t.Fatal(err)
	}
	return data
}
