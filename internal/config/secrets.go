package config

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bawab/bawab/signature"
)

const (
	minSecretLength = 16
	makeOne         = "make one with 'openssl rand -hex 24'"
)

// validateSecrets checks each secret by itself, then that none opens two doors.
func (l *loader) validateSecrets() {
	appSecrets := l.validateAppSecrets()

	// chosen checks a secret that the user made up, and returns its HMAC key.
	chosen := func(path, secret string) string {
		key, err := signature.Key(secret)
		switch {
		case err != nil:
			l.failf(path, "%w; copy the secret again, whole", err)
		case min(utf8.RuneCountInString(secret), len(key)) < minSecretLength:
			l.failf(path, "needs at least %d characters; %s", minSecretLength, makeOne)
		case slices.Contains(appSecrets, secret), slices.Contains(appSecrets, string(key)):
			l.failf(path, "is a Meta app secret, which only Meta and the gateway may know; %s", makeOne)
		default:
			l.check(path, checkPasted(secret))
		}
		return string(key)
	}
	signing := func(path string, secrets []string) (keys []string) {
		if len(secrets) == 0 {
			l.failf(path, "is missing; %s, and give it to your app too", makeOne)
		}
		for _, secret := range secrets {
			keys = append(keys, chosen(path, secret))
		}
		return keys
	}

	if l.AdminToken != "" {
		chosen("admin_token", l.AdminToken)
	}
	if l.MetricsToken != "" {
		// What it opens holds nothing personal, so a short one is the operator's choice.
		if utf8.RuneCountInString(l.MetricsToken) < minSecretLength && !slices.Contains(appSecrets, l.MetricsToken) {
			l.warnf("metrics_token", "is short enough to guess; %s", makeOne)
		} else {
			chosen("metrics_token", l.MetricsToken)
		}
		if l.MetricsToken == l.AdminToken {
			l.failf("metrics_token", "is the admin token, so it would open more than /metrics; %s", makeOne)
		}
	}
	for name, flow := range sorted(l.Flows) {
		signing("flows."+name+".secrets", flow.Secrets)
	}

	holders := map[string][]string{} // destinations by key
	for name, d := range sorted(l.Destinations) {
		path := "destinations." + name + ".secrets"
		for _, key := range signing(path, d.Secrets) {
			for _, other := range holders[key] {
				switch otherSends := l.Destinations[other].Send; {
				case other == name:
				case d.Send && otherSends:
					l.failf(path, "is shared with destination %s, and a call is known by its secret; give each its own", other)
				case d.Send || otherSends:
					l.warnf(path, "is shared with destination %s, so both can send; give each its own", other)
				}
			}
			holders[key] = append(holders[key], name)
		}
	}
}

// validateAppSecrets checks what was copied from Meta, and returns the app secrets.
func (l *loader) validateAppSecrets() (all []string) {
	for name, app := range sorted(l.Apps) {
		at := "apps." + name + "."
		if len(app.Secrets) == 0 {
			l.failf(at+"secrets", "is missing, and nothing is accepted unsigned; copy the app secret from App settings > Basic in Meta's dashboard")
		}
		for key, secrets := range sorted(map[string][]string{"secrets": app.Secrets, "instagram_secrets": app.InstagramSecrets}) {
			for _, secret := range secrets {
				l.check(at+key, checkPasted(secret))
				if strings.Contains(secret, ",") {
					l.warnf(at+key, "an item holds a comma, and is taken as one secret; if it is two, give each as an item of its own")
				}
			}
			all = append(all, secrets...)
		}
		l.check(at+"verify_token", checkPasted(app.VerifyToken))
		l.check(at+"access_token", checkPasted(app.AccessToken))
		for _, token := range sorted(app.AccessTokens) {
			l.check(at+"access_tokens", checkPasted(token))
		}
		if slices.Contains(app.Secrets, app.VerifyToken) {
			l.warnf(at+"verify_token", "is the app secret, and travels in URLs that proxies log; choose another")
		}
	}
	return all
}

// checkPasted finds what copying adds to a secret and the eye does not catch.
func checkPasted(secret string) error {
	const quotes = `"'“”‘’`
	first, _ := utf8.DecodeRuneInString(secret)
	last, _ := utf8.DecodeLastRuneInString(secret)
	switch {
	case strings.ContainsFunc(secret, invisible):
		return errors.New("holds an invisible character, such as a direction mark or a line break, or is not UTF-8; copy it again as plain text")
	case strings.ContainsRune(quotes, first) && strings.ContainsRune(quotes, last):
		return errors.New("has quotes as part of its value, as docker --env-file leaves them; remove them")
	}
	return nil
}

func invisible(r rune) bool { return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf) }

// SameToken reports whether a caller's token is the configured one, in a time
// that gives away neither its text nor its length. An empty one matches nothing.
func SameToken(got, want string) bool {
	a, b := sha256.Sum256([]byte(got)), sha256.Sum256([]byte(want))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && want != ""
}
