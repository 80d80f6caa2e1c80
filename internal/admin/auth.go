package admin

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/monitor"
	"github.com/bawab/bawab/signature"
)

const sessionLifetime = 7 * 24 * time.Hour

// Guard passes to next the requests that bear the admin token or the cookie of
// a [Service.Login], and to stranger the rest. A request that a page of
// another origin made gets 403 from neither.
//
// No address is trusted for being local, which is what defeats DNS rebinding: a
// page that points its own name at this listener has neither token nor cookie.
func (s *Service) Guard(next, stranger http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Cache-Control", "no-store")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		switch token := bearer(r); {
		case crossOrigin(r):
			s.refuse(r, monitor.CrossOrigin)
			writeError(w, http.StatusForbidden, "cross_origin", "requests from another origin are refused")
		case config.SameToken(token, s.token()), s.hasSession(r):
			next.ServeHTTP(w, r)
		default:
			if token != "" {
				s.refuse(r, monitor.WrongToken)
			}
			stranger.ServeHTTP(w, r)
		}
	})
}

// token follows a reload, so that one that has leaked can be revoked without a restart.
func (s *Service) token() string { return cmp.Or(s.Settings().AdminToken, s.Token) }

// crossOrigin applies the standard check to reads as well as writes, since to a
// strict cookie every port of a host is the same site. Following a link is let
// through: the page that held it cannot see the answer.
func crossOrigin(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	asWrite := *r
	asWrite.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&asWrite) != nil
}

// Login gives the browser a session's cookie if token is the admin token, and
// reports whether it was. Call it from the stranger handler of a [Service.Guard].
func (s *Service) Login(w http.ResponseWriter, r *http.Request, token string) bool {
	if !config.SameToken(strings.TrimSpace(token), s.token()) {
		s.refuse(r, monitor.WrongToken)
		return false
	}
	until := strconv.FormatInt(time.Now().Add(sessionLifetime).Unix(), 10)
	s.setCookie(w, r, until+"."+s.seal(until), int(sessionLifetime.Seconds()))
	return true
}

// Logout takes the cookie back.
func (s *Service) Logout(w http.ResponseWriter, r *http.Request) { s.setCookie(w, r, "", -1) }

func (s *Service) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The private listener speaks plain HTTP, but a proxy in front of it may not.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://") || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// A session is its end and a seal over that, so it needs no storage, holds on
// every node, never shows the token, and ends when the token changes.
func (s *Service) hasSession(r *http.Request) bool {
	cookie, err := r.Cookie(s.cookieName())
	if err != nil || s.token() == "" {
		return false
	}
	until, seal, _ := strings.Cut(cookie.Value, ".")
	end, err := strconv.ParseInt(until, 10, 64)
	return err == nil && time.Now().Unix() < end && config.SameToken(seal, s.seal(until))
}

func (s *Service) seal(text string) string {
	return signature.SignBody([]byte("console session "+text), s.token())
}

// cookieName differs between gateways, since cookies ignore the port and two may share a host.
func (s *Service) cookieName() string { return "bawab_" + s.seal("name")[:6] }

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (s *Service) refuse(r *http.Request, reason monitor.Reason) {
	s.Monitor.Refused(monitor.Refusal{Endpoint: monitor.AtAdmin, Reason: reason, Remote: s.Settings().Sender(r)})
}
