package edge

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/meta"
	"github.com/bawab/bawab/internal/monitor"
)

// Webhook answers Meta at /webhook and /webhook/NAME.
type Webhook struct {
	guard  *Guard
	tls    *TLS
	porter *porter
}

// NewWebhook returns the handler. Without TLS, secure is nil.
func NewWebhook(guard *Guard, secure *TLS, intake Intake) *Webhook {
	return &Webhook{guard: guard, tls: secure, porter: newPorter(intake)}
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := h.guard.visit(w, r, monitor.AtWebhook)
	defer v.leave()
	if r.Method != http.MethodPost {
		v.endpoint = monitor.AtHandshake
	}
	v.app = nameIn(r.URL.Path)
	if !v.allowed() {
		return
	}
	switch app, known := v.settings.Apps[v.app]; {
	case !known:
		v.refuse(http.StatusNotFound, monitor.UnknownApp)
	case r.Method == http.MethodPost:
		h.receive(&v, app)
	case r.Method == http.MethodGet:
		handshake(&v, app)
	default:
		w.Header().Set("Allow", "GET, POST")
		v.refuse(http.StatusMethodNotAllowed, monitor.BadHandshake)
	}
}

// handshake echoes the challenge as it came: it need not be a number, and one
// that is keeps its leading zeros.
func handshake(v *visit, app config.App) {
	query := v.r.URL.Query()
	switch {
	case query.Get("hub.mode") != "subscribe":
		v.refuse(http.StatusForbidden, monitor.BadHandshake)
	case !config.SameToken(query.Get("hub.verify_token"), app.VerifyToken):
		v.refuse(http.StatusForbidden, monitor.WrongVerifyToken)
	default:
		v.guard.monitor.Handshake(v.app)
		writeText(v.w, http.StatusOK, query.Get("hub.challenge"))
	}
}

func (h *Webhook) receive(v *visit, app config.App) {
	began := time.Now()
	if v.settings.TLS.ClientCAFile != "" && !h.tls.fromMeta(v.r, began) {
		v.hangUp(http.StatusForbidden, monitor.ClientCertificate) // Only a new connection can do better.
		return
	}
	secrets := app.Secrets
	if len(app.InstagramSecrets) > 0 {
		secrets = slices.Concat(secrets, app.InstagramSecrets)
	}
	v.conn.ignoreHangUp()
	secret, ok := v.readSigned(maxBody, http.StatusUnauthorized, secrets)
	if !ok {
		return
	}
	accepted := monitor.Webhook{App: v.app, Secret: secret}
	if secret >= len(app.Secrets) {
		if !meta.OnlyInstagram(v.body) {
			v.refuse(http.StatusUnauthorized, monitor.WrongObject)
			return
		}
		accepted.Secret, accepted.Instagram = secret-len(app.Secrets), true
	}
	// A whole, signed body is worth storing even if its sender has stopped waiting.
	if err := h.porter.store(context.WithoutCancel(v.r.Context()), v.body, began, &accepted); err != nil {
		v.refuse(http.StatusServiceUnavailable, monitor.StoreUnavailable)
		return
	}
	accepted.Took = time.Since(began)
	h.guard.monitor.Accepted(accepted)
	v.w.WriteHeader(http.StatusOK)
}
