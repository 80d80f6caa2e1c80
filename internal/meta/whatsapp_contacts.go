package meta

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/bawab/bawab/event"
)

// A piece is a WhatsApp item before it has been matched with its contact.
type piece struct {
	frame  *frame
	value  value
	person event.Contact // as the item names them
	card   *card
}

// contact is the customer as the item names them, filled in from their card.
func (p piece) contact() event.Contact {
	c := p.person
	if p.card != nil {
		c = merge(c, p.card.contact)
	}
	c.ID = cmp.Or(c.UserID, c.Phone, c.ParentUserID)
	return c
}

// aliases are the ids that contact leaves out: a card's number that is not the
// item's, and both sides of a change of number. Events that share an id are
// erased together, so the several members of a group's update are never among them.
func (p piece) aliases() []string {
	var ids []string
	if p.card != nil && p.card.contact.Phone != p.person.Phone {
		ids = append(ids, p.card.contact.Phone)
	}
	if system := p.value.get("system"); system.isObject() {
		for _, name := range [...]string{"wa_id", "user_id", "parent_user_id", "previous_user_id", "previous_parent_user_id"} {
			ids = append(ids, system.get(name).label())
		}
	} else if p.frame.name == "user_id_update" {
		ids = append(ids, p.value.get("user_id").get("previous").label(), p.value.get("parent_user_id").get("previous").label())
	}
	return ids
}

func merge(c, more event.Contact) event.Contact {
	return event.Contact{
		UserID:       cmp.Or(c.UserID, more.UserID),
		ParentUserID: cmp.Or(c.ParentUserID, more.ParentUserID),
		Phone:        cmp.Or(c.Phone, more.Phone),
		Name:         cmp.Or(c.Name, more.Name),
		Username:     cmp.Or(c.Username, more.Username),
	}
}

// A card is what a value's contacts say of one person.
type card struct {
	contact event.Contact
	raw     shared // each element, and a comma
	claimed bool
}

// A contactBook is a value's contacts. They are in no order, and some items have none.
type contactBook struct {
	cards []*card
	byID  map[string]*card // nil while there are few
	// strays are the cards of nobody in the value. The first item carries them.
	strays []byte
}

func readContacts(content value) *contactBook {
	b := new(contactBook)
	for name, member := range content.members() {
		if name.spells("contacts") {
			for v := range member.elements() {
				b.add(v)
			}
		}
	}
	return b
}

func (b *contactBook) add(v value) {
	who, profile := person(v.get("user_id"), v.get("parent_user_id"), v.get("wa_id")), v.get("profile")
	who.Name, who.Username = profile.get("name").label(), profile.get("username").label()
	raw := v.tree.keep(append(append(make([]byte, 0, 256), v.raw()...), ','))

	c := b.find(who)
	switch {
	case c == nil:
		c = &card{contact: who, raw: shared{text: raw}}
		b.cards = append(b.cards, c)
	case !bytes.HasPrefix(c.raw.text, raw): // and not merely repeated for each message
		c.contact, c.raw.text = merge(c.contact, who), append(c.raw.text, raw...)
	}
	if b.byID == nil && len(b.cards) > 1 {
		b.byID = make(map[string]*card)
		b.index(b.cards[0])
	}
	if b.byID != nil {
		b.index(c)
	}
}

func idsOf(c event.Contact) [3]string { return [...]string{c.UserID, c.ParentUserID, c.Phone} }

func (b *contactBook) index(c *card) {
	for _, id := range idsOf(c.contact) {
		b.byID[id] = c
	}
}

func (b *contactBook) find(who event.Contact) *card {
	for i, id := range idsOf(who) {
		c := b.byID[id]
		if len(b.cards) == 1 && idsOf(b.cards[0].contact)[i] == id {
			c = b.cards[0]
		}
		if id != "" && c != nil && c.couldBe(who) {
			return c
		}
	}
	return nil
}

// couldBe rules out a card with another user id: phone numbers change hands.
func (c *card) couldBe(who event.Contact) bool {
	return who.UserID == "" || c.contact.UserID == "" || who.UserID == c.contact.UserID
}

// match gives each piece its card, by id. A wa_id need not be the number that a
// message is from, so if one card and one person are left over, they are a pair.
func (b *contactBook) match(pieces []piece) {
	var unmatched []*piece
	for i := range pieces {
		p := &pieces[i]
		if p.card = b.find(p.person); p.card != nil {
			p.card.claimed = true
		} else if p.frame == nil || p.frame.name != "errors" {
			unmatched = append(unmatched, p)
		}
	}
	var spare []*card
	for _, c := range b.cards {
		if !c.claimed {
			spare = append(spare, c)
		}
	}
	if len(spare) == 1 && onePerson(unmatched) && spare[0].couldBe(unmatched[0].person) {
		for _, p := range unmatched {
			p.card = spare[0]
		}
		return
	}
	for _, c := range spare {
		b.strays = append(b.strays, c.raw.text...)
	}
}

func onePerson(pieces []*piece) bool {
	for _, p := range pieces {
		if p.person != pieces[0].person {
			return false
		}
	}
	return len(pieces) > 0
}

// appendRaw writes the contacts member for a piece's raw, if it needs one.
func (b *contactBook) appendRaw(dst []byte, p piece, a *allowance) []byte {
	var own []byte
	if p.card != nil && a.take(&p.card.raw) {
		own = p.card.raw.text
	}
	if len(own)+len(b.strays) == 0 {
		return dst
	}
	const opening = `"contacts":[`
	dst = append(append(append(slices.Grow(dst, len(opening)+len(own)+1), opening...), own...), b.strays...)
	b.strays = nil
	return append(dst[:len(dst)-1], "],"...)
}
