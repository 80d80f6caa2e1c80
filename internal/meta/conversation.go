package meta

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
)

// The channels that a conversation can be on.
const (
	WhatsApp  = "whatsapp"
	Instagram = "instagram"
	Messenger = "messenger"
)

// A Conversation is a chat between one of the business's accounts and a
// customer or a group. It holds all that a reply needs.
//
// Its text is not sealed, so an app can make one up: nothing proves that
// Account belongs to AccountID.
type Conversation struct {
	App     string
	Channel string
	// Account is the phone number id, or the id of the Page or the Instagram account.
	Account string
	// AccountID is the WhatsApp Business Account, where it is known, and empty
	// on other channels. A number can have several, so it has no part in the order.
	AccountID string
	// Contact is the customer's id, or the group's.
	Contact string
	Group   bool
}

// conversationPrefix names the format. Apps keep conversations for ever, so a
// new format needs a new prefix, and this one must go on being read.
const conversationPrefix = "c1_"

var errConversation = errors.New(`not a conversation: pass an event's "conversation" unchanged`)

// String returns the conversation as it appears in events. It is safe in a URL.
func (c Conversation) String() string {
	b := appendParts(make([]byte, 0, 128), c.App, c.Channel, c.Account, c.AccountID, c.Contact)
	if c.Group {
		b = append(b, 'g')
	}
	return string(base64.RawURLEncoding.AppendEncode(append(make([]byte, 0, 192), conversationPrefix...), b))
}

// ParseConversation is the inverse of [Conversation.String]. It accepts no
// other spelling, and no conversation that lacks an app, an account or a contact.
func ParseConversation(s string) (Conversation, error) {
	c := readConversation(s)
	if !c.complete() || c.String() != s {
		return Conversation{}, errConversation
	}
	return c, nil
}

// readConversation returns the zero Conversation for text that it cannot read.
func readConversation(s string) (c Conversation) {
	b, err := base64.RawURLEncoding.AppendDecode(make([]byte, 0, 128), []byte(strings.TrimPrefix(s, conversationPrefix)))
	if err != nil {
		return Conversation{}
	}
	rest := string(b)
	for _, part := range []*string{&c.App, &c.Channel, &c.Account, &c.AccountID, &c.Contact} {
		size, n := binary.Uvarint(b[len(b)-len(rest):])
		if n <= 0 || size > uint64(len(rest)-n) {
			return Conversation{}
		}
		*part, rest = rest[n:][:size], rest[n:][size:]
	}
	c.Group = rest != ""
	return c
}

func (c Conversation) complete() bool {
	known := c.Channel == WhatsApp || c.Channel == Instagram || c.Channel == Messenger
	return known && c.App != "" && c.Account != "" && c.Contact != ""
}

// appendParts writes each part after its length, so that no two lists of parts look alike.
func appendParts(b []byte, parts ...string) []byte {
	for _, part := range parts {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	return b
}
