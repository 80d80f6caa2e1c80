package meta_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/meta"
)

func TestRecord(t *testing.T) {
	body := whatsApp("messages", `"messages":[{"id":"M","from":"1","from_user_id":"SA.1","from_parent_user_id":"SA.ENT.1","type":"order","order":{"raw":1}}]`)
	r, err := meta.Record(one(t, body))
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"SA.1", "SA.ENT.1", "1"}; !slices.Equal(r.Contacts, want) {
		t.Errorf("contacts %v, want %v", r.Contacts, want)
	}
	if !strings.HasSuffix(string(r.Body), `"raw":`+body+"}") || string(meta.Raw(r.Body)) != body {
		t.Errorf("raw is not the last member of %s", r.Body)
	}
}

func TestClean(t *testing.T) {
	got, err := meta.Clean([]byte(`{ "a": "\u0645\/\ud83d\n", "a": 1.0 }`))
	if want := `{"a":"م/�\n","a":1.0}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, err := meta.Clean([]byte("{")); err == nil {
		t.Error("cleaned what is not JSON")
	}
}

func TestAnEventIsFoundByEveryIDOfItsCustomerAndNoOther(t *testing.T) {
	for body, want := range map[string][]string{
		whatsApp("messages", `"contacts":[{"wa_id":"551187650001"}],"messages":[{"id":"M","from":"5511987650001"}]`):            {"5511987650001", "551187650001"},
		whatsApp("messages", `"contacts":[{"wa_id":"1"},{"wa_id":"2"}],"messages":[{"id":"M","from":"1"}]`):                     {"1"},
		message(`"type":"system","system":{"wa_id":"2","user_id":"SA.2","previous_user_id":"SA.1"}`):                            {"SA.2", "1", "2", "SA.1"},
		whatsApp("user_id_update", `"user_id_update":[{"user_id":{"previous":"SA.1","current":"SA.2"}}]`):                       {"SA.2", "SA.1"},
		whatsApp("group_participants_update", `"groups":[{"group_id":"G","added_participants":[{"wa_id":"1"},{"wa_id":"2"}]}]`): nil,
	} {
		if r, _ := meta.Record(meta.Split("default", []byte(body), now)[0]); !slices.Equal(r.Contacts, want) {
			t.Errorf("%s: contacts %v, want %v", body, r.Contacts, want)
		}
	}
}

func TestAFlowsAnswersHaveNoNameThatPHPRefuses(t *testing.T) {
	e := one(t, message(`"type":"interactive","interactive":{"type":"nfm_reply","nfm_reply":{"response_json":"{\"a\":{\"\\u0000b\":\"\\u0000\"}}"}}`))
	wantJSON(t, dataOf[event.Message](t, e).Flow, `{"a":{"\ufffdb":"\u0000"}}`)
}

// Lines are a stored format.
func TestLines(t *testing.T) {
	const chat, statuses, account uint64 = 0x03f067d2abda5e58, 0x7ab8de9c2e067602, 0x97d0850deeaf56d1
	for body, want := range map[string]uint64{
		message(`"type":"text"`):                                   chat,
		strings.Replace(message(`"type":"text"`), "WABA", "WB", 1): chat,
		whatsApp("calls", `"calls":[{"from":"1"}]`):                chat,
		status(`"recipient_id":"1"`):                               statuses,
		whatsApp("security", `"a":1`):                              account,
		whatsApp("messages", `"errors":[{}]`):                      account,
	} {
		if r, _ := meta.Record(one(t, body)); r.Line != want {
			t.Errorf("%s: line %#x, want %#x", body, r.Line, want)
		}
	}
}

// Apps keep conversations for ever.
func TestConversationFormat(t *testing.T) {
	for text, c := range map[string]meta.Conversation{
		"c1_B2RlZmF1bHQId2hhdHNhcHACNTUCMTAHU0EuMTM0OQ": {App: "default", Channel: meta.WhatsApp, Account: "55", AccountID: "10", Contact: "SA.1349"},
		"c1_B2RlZmF1bHQId2hhdHNhcHACNTUABzEyQGcudXNn":   {App: "default", Channel: meta.WhatsApp, Account: "55", Contact: "12@g.us", Group: true},
		"c1_BHNob3AJaW5zdGFncmFtAjE3AAI1Ng":             {App: "shop", Channel: meta.Instagram, Account: "17", Contact: "56"},
	} {
		if got, err := meta.ParseConversation(text); c.String() != text || got != c || err != nil {
			t.Errorf("%+v is %s, and %s is %+v, %v", c, c, text, got, err)
		}
		for _, bad := range []string{"", text[3:], text + "AA", text + "\n", text[:len(text)-4], "c2_" + text[3:], "c1_________________"} {
			if _, err := meta.ParseConversation(bad); err == nil {
				t.Errorf("accepted %q", bad)
			}
		}
	}
}

func TestConversationRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringN(1, 200, -1)
		c := meta.Conversation{App: id.Draw(t, "app"), Channel: meta.Messenger, Account: id.Draw(t, "account"), Contact: id.Draw(t, "contact"), Group: rapid.Bool().Draw(t, "group")}
		if got, err := meta.ParseConversation(c.String()); got != c || err != nil {
			t.Fatalf("got %#v, %v", got, err)
		}
	})
}
