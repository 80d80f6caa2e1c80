package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"sync"
)

// maxKeyed bounds a [keyed], for a program whose secrets keep changing.
const maxKeyed = 64

// A keyed is the MACs of the keys that were used lately. Keying one costs as
// much as running it over a webhook.
type keyed struct {
	macs    map[string]hash.Hash
	scratch []byte
}

var keyeds = sync.Pool{New: func() any { return &keyed{macs: map[string]hash.Hash{}} }}

// sum returns the HMAC-SHA256 of prefix and payload.
func sum(key, prefix string, payload []byte) [sha256.Size]byte {
	k, _ := keyeds.Get().(*keyed)
	defer keyeds.Put(k)
	mac := k.macs[key]
	if mac == nil {
		if len(k.macs) == maxKeyed {
			clear(k.macs)
		}
		mac = hmac.New(sha256.New, []byte(key))
		k.macs[key] = mac
	}
	mac.Reset()
	k.scratch = append(k.scratch[:0], prefix...)
	mac.Write(k.scratch)
	mac.Write(payload)
	k.scratch = mac.Sum(k.scratch[:0])
	return [sha256.Size]byte(k.scratch)
}
