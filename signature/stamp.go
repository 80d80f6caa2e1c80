package signature

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
	"time"
)

// The headers of Standard Webhooks.
const (
	IDHeader        = "webhook-id"
	TimestampHeader = "webhook-timestamp"
	SignatureHeader = "webhook-signature"
)

// Tolerance is how far a stamp's time may be from the verifier's, either way.
const Tolerance = 5 * time.Minute

const (
	versionPrefix = "v1,"
	maxIDLength   = 128
)

// A Stamp holds the values of the three Standard Webhooks headers.
//
// The payload of a delivery is its body. That of a call from the app to the
// gateway starts with [CallPrefix], so neither can pass for the other.
type Stamp struct {
	ID        string // 1 to 128 letters, digits, "_" or "-"
	Timestamp string // Unix seconds
	Signature string // "v1," and base64, once for each secret, space-separated
}

// CallPrefix returns what precedes the body in the payload of a call to the
// gateway. The target is the path with its query, as sent.
func CallPrefix(method, target string) string {
	return method + " " + target + "\n"
}

// Sign stamps payload with each of the secrets, but for any that [Key] refuses.
func Sign(id string, at time.Time, payload []byte, secrets ...string) Stamp {
	s := Stamp{ID: id, Timestamp: strconv.FormatInt(at.Unix(), 10)}
	signatures := make([]byte, 0, 128)
	for _, secret := range secrets {
		if key, err := Key(secret); err == nil {
			mac := sum(string(key), s.prefix(), payload)
			signatures = base64.StdEncoding.AppendEncode(append(signatures, " "+versionPrefix...), mac[:])
		}
	}
	s.Signature = string(bytes.TrimSpace(signatures))
	return s
}

// StampOf reads a stamp from headers such as an http.Header.
func StampOf(h interface{ Get(name string) string }) Stamp {
	return Stamp{ID: h.Get(IDHeader), Timestamp: h.Get(TimestampHeader), Signature: h.Get(SignatureHeader)}
}

// Put writes the stamp to headers such as an http.Header.
func (s Stamp) Put(h interface{ Set(name, value string) }) {
	h.Set(IDHeader, s.ID)
	h.Set(TimestampHeader, s.Timestamp)
	h.Set(SignatureHeader, s.Signature)
}

// Verify checks the stamp against payload and against the time now.
func (s Stamp) Verify(payload []byte, now time.Time, secrets ...string) (int, error) {
	return s.VerifyReader(bytes.NewReader(payload), now, secrets...)
}

// VerifyReader is [Stamp.Verify] for a payload that is too large to hold. A
// stamp that is missing, malformed or stale is refused before anything is read.
func (s Stamp) VerifyReader(payload io.Reader, now time.Time, secrets ...string) (int, error) {
	claims, err := s.claims(now)
	if err != nil {
		return -1, err
	}
	macs := make([]hash.Hash, len(secrets))
	var writers []io.Writer
	for i, secret := range secrets {
		if macs[i] = s.newMAC(secret); macs[i] != nil {
			writers = append(writers, macs[i])
		}
	}
	if _, err := io.Copy(io.MultiWriter(writers...), payload); err != nil {
		return -1, fmt.Errorf("read the signed payload: %w", err)
	}
	for i, mac := range macs {
		if mac == nil {
			continue
		}
		sum := mac.Sum(nil)
		for _, claim := range claims {
			if hmac.Equal(claim, sum) {
				return i, nil
			}
		}
	}
	return -1, ErrMismatch
}

// claims checks the stamp's form and age, and returns the MACs that it offers.
func (s Stamp) claims(now time.Time) ([][]byte, error) {
	if s.ID == "" || s.Timestamp == "" || s.Signature == "" {
		return nil, ErrMissing
	}
	var claims [][]byte
	for field := range strings.FieldsSeq(s.Signature) {
		// Other versions are for other verifiers; the specification has us skip them.
		encoded, ours := strings.CutPrefix(field, versionPrefix)
		if claim, err := base64.StdEncoding.DecodeString(encoded); ours && err == nil {
			claims = append(claims, claim)
		}
	}
	seconds, err := strconv.ParseInt(s.Timestamp, 10, 64)
	if err != nil || len(claims) == 0 || len(s.ID) > maxIDLength || strings.ContainsFunc(s.ID, notInID) {
		return nil, ErrMalformed
	}
	if seconds < now.Add(-Tolerance).Unix() || seconds > now.Add(Tolerance).Unix() {
		return nil, ErrStale
	}
	return claims, nil
}

// newMAC returns a MAC that is ready for the payload, or nil for an unusable secret.
func (s Stamp) newMAC(secret string) hash.Hash {
	key, err := Key(secret)
	if err != nil {
		return nil
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(s.prefix()))
	return mac
}

// prefix is what is signed before the payload.
func (s Stamp) prefix() string { return s.ID + "." + s.Timestamp + "." }

// notInID keeps the dot, above all, out of ids: it separates the signed parts.
func notInID(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}
