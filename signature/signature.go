// Package signature signs and verifies the two hops of a bawab gateway.
//
// Meta signs each webhook with [MetaHeader]; see [SignMeta] and [VerifyMeta].
// The gateway and the app sign what they send each other with a [Stamp], the
// three headers of Standard Webhooks. Deliveries also carry [BodyHeader], for
// apps that want a three-line check and can do without replay protection.
//
// Every signature covers bytes, not JSON values: verify a body exactly as it
// was received. Verifiers take several secrets, so that one can be rotated,
// return the index of the one that matched, and compare in constant time. An
// empty secret matches nothing.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

const (
	// MetaHeader carries Meta's signature: "sha256=" and the body's HMAC in hex.
	MetaHeader = "X-Hub-Signature-256"
	// BodyHeader carries the gateway's simple signature: the body's HMAC in bare hex.
	BodyHeader = "X-Gateway-Signature"

	metaPrefix = "sha256="
)

// The reasons for which a signature is refused.
var (
	ErrMissing   = errors.New("signature is missing")
	ErrMalformed = errors.New("signature is malformed")
	ErrMismatch  = errors.New("signature matches no secret")
	ErrStale     = errors.New("signature's timestamp is more than 5 minutes off")
)

// SignMeta returns the [MetaHeader] value that Meta would send with body.
func SignMeta(body []byte, appSecret string) string {
	return metaPrefix + SignBody(body, appSecret)
}

// VerifyMeta checks a [MetaHeader] value against body. It reports a missing or
// malformed header whatever the body and secrets are, so a server can call it
// with neither to refuse such a request before reading it.
func VerifyMeta(body []byte, header string, appSecrets ...string) (int, error) {
	digest, ok := strings.CutPrefix(header, metaPrefix)
	if header != "" && (!ok || digest == "") {
		return -1, ErrMalformed
	}
	return VerifyBody(body, digest, appSecrets...)
}

// SignBody returns the [BodyHeader] value for body. The key is the secret's
// text as it stands, a "whsec_" prefix included.
func SignBody(body []byte, secret string) string {
	mac := sum(secret, "", body)
	return hex.EncodeToString(mac[:])
}

// VerifyBody checks a [BodyHeader] value against body.
func VerifyBody(body []byte, header string, secrets ...string) (int, error) {
	if header == "" {
		return -1, ErrMissing
	}
	claimed, err := hex.AppendDecode(make([]byte, 0, sha256.Size), []byte(header))
	if err != nil || len(claimed) != sha256.Size {
		return -1, ErrMalformed
	}
	for i, secret := range secrets {
		if mac := sum(secret, "", body); secret != "" && hmac.Equal(claimed, mac[:]) {
			return i, nil
		}
	}
	return -1, ErrMismatch
}
