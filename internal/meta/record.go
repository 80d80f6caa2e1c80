package meta

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/store"
)

// Record encodes an event for the store, and works out what it is ordered and
// found by. The caller adds the destinations. It fails only if a time is out of
// range, and so never for an event from [Split].
func Record(e event.Event) (*store.Event, error) {
	body, err := Encode(e)
	if err != nil {
		return nil, err
	}
	return &store.Event{
		ID:           e.ID,
		Type:         e.Type,
		App:          e.App,
		ReceivedAt:   e.ReceivedAt,
		Conversation: e.Conversation,
		Contacts:     contactIDs(e.Contact, e.Aliases),
		Line:         line(e),
		Body:         body,
	}, nil
}

// contactIDs returns copies, so that a waiting event does not keep the whole
// of its webhook in memory.
func contactIDs(c event.Contact, aliases []string) []string {
	ids := make([]string, 0, 2)
	for _, id := range append([]string{c.UserID, c.ParentUserID, c.Phone, c.ID}, aliases...) {
		if id != "" && !slices.Contains(ids, id) {
			ids = append(ids, strings.Clone(id))
		}
	}
	return ids
}

// line names the series that an event is delivered in. Statuses have their own,
// so that a flood of them does not delay what the customer says.
func line(e event.Event) uint64 {
	b := make([]byte, 0, 128)
	if c := readConversation(e.Conversation); !c.complete() {
		b = appendParts(b, "account", e.App, e.Account.ID)
	} else if strings.HasSuffix(e.Type, ".status") {
		b = appendParts(b, "status", c.App, c.Channel, c.Account, c.Contact)
	} else {
		b = appendParts(b, "chat", c.App, c.Channel, c.Account, c.Contact)
	}
	sum := sha256.Sum256(b)
	return binary.BigEndian.Uint64(sum[:])
}
