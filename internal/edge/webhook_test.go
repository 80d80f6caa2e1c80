package edge

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/edge/edgetest"
	"github.com/bawab/bawab/internal/monitor"
	"github.com/bawab/bawab/signature"
)

func TestHandshakeEchoesTheChallenge(t *testing.T) {
	r := newRig(t).start()
	for sent, want := range map[string]string{"001537258": "001537258", "%3Cscript%3E%D9%85%0A": "<script>م\n"} {
		got := r.do("GET", "/webhook?hub.mode=subscribe&hub.verify_token="+rigToken+"&hub.challenge="+sent, nil)
		r.want(got, 200)
		if got.body != want || got.header.Get("Content-Type") != "text/plain" || got.header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("answer = %q %v, want %q as plain text", got.body, got.header, want)
		}
	}
	if r.monitor.Report().Apps["default"].LastHandshake.IsZero() {
		t.Error("the handshake was not recorded")
	}
}

func TestAnyOtherGetIsForbidden(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Apps["tokenless"] = config.NewApp("", rigSecret) }).start()
	for _, target := range []string{
		"/webhook?hub.challenge=42&hub.verify_token=" + rigToken,
		"/webhook?hub.challenge=42&hub.mode=unsubscribe&hub.verify_token=" + rigToken,
		"/webhook?hub.challenge=42&hub.mode=subscribe",
		"/webhook?hub.challenge=42&hub.mode=subscribe&hub.verify_token=" + rigToken + "x",
		"/webhook/tokenless?hub.challenge=42&hub.mode=subscribe&hub.verify_token=",
	} {
		if got := r.do("GET", target, nil); got.status != 403 || got.body != "" {
			t.Errorf("%s: %d %q, want a bare 403", target, got.status, got.body)
		}
	}
	r.wantRefused(monitor.BadHandshake, 2)
	r.wantRefused(monitor.WrongVerifyToken, 3)
	if log := r.logged(); !strings.Contains(log, "refused") || strings.Contains(log, rigToken) {
		t.Errorf("want refusals without the token in the log:\n%s", log)
	}
}

func TestSignatureCoversBytesNotValues(t *testing.T) {
	r := newRig(t).start()
	const (
		escaped, escapedSum = `{"t":"caf\u00e9 \/ \ud83d\ude00"}`, "sha256=c3f2da0acd6386fde9eaea2ab066eee5494bcd0bf200eff721c826f885885e82"
		plain, plainSum     = `{"t":"café / 😀"}`, "sha256=b24a56bfe8eed3b769a266672c9b4ab0c7369f5fb12b7a4c6e3c301fcdc106c6"
	)
	asMeta, reencoded := textWebhook(1, `\u0645\u0631 \ud83d\ude00 \/ \u0040`), textWebhook(1, `مر 😀 / @`)
	metaSum := signature.SignMeta([]byte(asMeta), rigSecret)
	for _, c := range []struct {
		body, header string
		want         int
	}{
		{escaped, escapedSum, 200}, {plain, plainSum, 200}, {asMeta, metaSum, 200},
		{escaped, plainSum, 401}, {plain, escapedSum, 401}, {reencoded, metaSum, 401}, {asMeta + "\n", metaSum, 401},
	} {
		if got := r.do("POST", "/webhook", strings.NewReader(c.body), signature.MetaHeader, c.header); got.status != c.want {
			t.Errorf("%s under %s: status = %d, want %d", c.body, c.header, got.status, c.want)
		}
	}
}

func TestForgeriesAreRefusedAlike(t *testing.T) {
	r := newRig(t).start()
	body := textWebhook(1, "a private text")
	right := signature.SignMeta([]byte(body), rigSecret)
	for _, header := range [][]string{
		{"X-Hub-Signature", "sha1=" + strings.Repeat("0", 40)},
		{signature.MetaHeader, ""},
		{signature.MetaHeader, strings.TrimPrefix(right, "sha256=")},
		{signature.MetaHeader, right[:len(right)-2]},
		{signature.MetaHeader, "sha256=" + strings.Repeat("z", 64)},
		{signature.MetaHeader, signature.SignMeta([]byte(body), "")},
		{signature.MetaHeader, signature.SignMeta([]byte(body), rigToken)},
	} {
		got := r.do("POST", "/webhook", strings.NewReader(body), header...)
		if got.status != 401 || got.body != "" || len(got.header) != 2 { // Date and Content-Length
			t.Errorf("%q: %+v, want a bare 401", header, got)
		}
	}
	r.wantRefused(monitor.MissingSignature, 2)
	r.wantRefused(monitor.MalformedSignature, 3)
	r.wantRefused(monitor.WrongSignature, 2)
	if len(r.stored()) > 0 || strings.Contains(r.logged(), "private text") {
		t.Errorf("a forgery was stored or logged: %v\n%s", r.stored(), r.logged())
	}
}

func TestEachAppHasItsOwnSecrets(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Apps["shop"] = config.NewApp("token", "new", "old") }).start()
	for i, c := range []struct {
		path, secret string
		want         int
	}{
		{"/webhook", rigSecret, 200}, {"/webhook/", rigSecret, 200}, {"/webhook/default", rigSecret, 200},
		{"/webhook/shop", "new", 200}, {"/webhook/shop/", "old", 200},
		{"/webhook/shop", rigSecret, 401}, {"/webhook", "new", 401},
		{"/webhook/other", rigSecret, 404}, {"/webhook/shop/../default", rigSecret, 404},
		{"/webhooks", rigSecret, 404}, {"//webhook", rigSecret, 404},
	} {
		if got := r.post(c.path, textWebhook(i, "hello"), c.secret); got.status != c.want {
			t.Errorf("%s signed with %s: status = %d, want %d", c.path, c.secret, got.status, c.want)
		}
	}
	byApp := map[string]int{}
	for _, e := range r.stored() {
		byApp[e.App]++
	}
	if byApp["default"] != 3 || byApp["shop"] != 2 {
		t.Errorf("events by app = %v, want 3 and 2", byApp)
	}
	r.wantRefused(monitor.UnknownApp, 2)
	r.want(r.do("PUT", "/webhook", nil), 405)
}

func TestInstagramSecretVouchesOnlyForInstagram(t *testing.T) {
	r := newRig(t, func(c *config.Config) {
		c.Apps["default"] = config.App{Secrets: []string{rigSecret}, InstagramSecrets: []string{"instagram-secret"}}
	}).start()
	const instagram = `{"object":"instagram","entry":[{"id":"17","time":1,"messaging":[{"sender":{"id":"5"},"recipient":{"id":"17"},"message":{"mid":"m1","text":"hi"}}]}]}`
	whatsapp := textWebhook(1, "hello")
	for _, body := range []string{
		whatsapp, "not JSON",
		`{"object":"instagram",` + whatsapp[1:],
		whatsapp[:len(whatsapp)-1] + `,"object":"instagram"}`,
	} {
		r.want(r.post("/webhook", body, "instagram-secret"), 401)
	}
	r.wantRefused(monitor.WrongObject, 4)
	r.want(r.post("/webhook", instagram, "instagram-secret"), 200)
	r.want(r.post("/webhook", instagram, rigSecret), 200)
	if got := r.stored(); len(got) != 1 || got[0].Type != event.InstagramMessage {
		t.Errorf("stored %v, want one Instagram message", got)
	}
}

func TestDuplicatesAreAcknowledged(t *testing.T) {
	r := newRig(t).start()
	for range 3 {
		r.want(r.post("/webhook", textWebhook(1, "hello"), rigSecret), 200)
	}
	if app := r.monitor.Report().Apps["default"]; app.Events != 1 || app.Duplicates != 2 {
		t.Errorf("counted %d events and %d duplicates, want 1 and 2", app.Events, app.Duplicates)
	}
}

func TestSignedNonsenseIsKept(t *testing.T) {
	for _, body := range []string{"not JSON", `{"no":"envelope"}`, ""} {
		r := newRig(t).start()
		r.want(r.post("/webhook", body, rigSecret), 200)
		if got := r.stored(); len(got) != 1 || got[0].Type != event.MetaUnparsed {
			t.Errorf("%q: stored %v, want one meta.unparsed", body, got)
		}
	}
}

func TestOnlyWhatIsStoredIsAcknowledged(t *testing.T) {
	r := newRig(t).start()
	r.onStore(func([]event.Event) error { return errors.New("no space left on device") })
	r.want(r.post("/webhook", textWebhook(1, "hello"), rigSecret), 503)
	r.wantRefused(monitor.StoreUnavailable, 1)
	r.want(r.do("GET", "/healthz", nil), 200)
	if got := r.do("GET", "/readyz", nil); got.status != 503 || strings.Contains(got.body, "space") {
		t.Errorf("/readyz = %d %q, want 503 without the cause", got.status, got.body)
	}

	r.onStore(nil)
	r.want(r.post("/webhook", textWebhook(1, "hello"), rigSecret), 200)
	r.want(r.do("GET", "/readyz", nil), 200)
}

func TestABatchIsAcknowledgedOnlyWhole(t *testing.T) {
	r := newRig(t).start()
	const messages = 1000
	batch := batchOf(0, messages, strings.Repeat("a", 2000))

	r.onStore(func([]event.Event) error {
		if len(r.stored()) > 0 {
			return errors.New("the first part filled the disk")
		}
		return nil
	})
	r.want(r.post("/webhook", batch, rigSecret), 503)
	first := len(r.stored())
	r.onStore(nil)
	r.want(r.post("/webhook", batch, rigSecret), 200)
	// The next body is read into the same memory, which no event may still use.
	r.want(r.post("/webhook", strings.Repeat("#", len(batch)), "another secret"), 401)

	if app := r.monitor.Report().Apps["default"]; len(r.stored()) != messages || app.Duplicates != first {
		t.Errorf("%d events with %d duplicates, want %d with %d", len(r.stored()), app.Duplicates, messages, first)
	}
	for _, e := range r.stored() {
		if strings.Contains(string(e.Raw)+string(e.Data)+e.Contact.ID+e.Account.ID, "#") {
			t.Fatal("an event shares its memory with the body")
		}
	}
}

func TestBodyLimit(t *testing.T) {
	r := newRig(t).start()
	chunked := func(body string) rigAnswer {
		return r.do("POST", "/webhook", io.MultiReader(strings.NewReader(body)), signature.MetaHeader, signature.SignMeta([]byte(body), rigSecret))
	}
	for i, size := range []int{500, smallBody, smallBody + 1, mediumBody + 1, 8 << 20} {
		r.want(r.post("/webhook", webhookOfSize(i, size), rigSecret), 200)
		r.want(chunked(webhookOfSize(i, size)), 200)
	}
	r.want(chunked(webhookOfSize(9, 8<<20+1)), 413)
	// The answer comes although none of the body is ever sent.
	if got := rawStatus(edgetest.Stall(t, r.addr, edgetest.ForgedHead(8<<20+1))); got != 413 {
		t.Errorf("status = %d, want 413", got)
	}
	r.wantRefused(monitor.TooLarge, 2)
	if got := len(r.stored()); got != 5 {
		t.Errorf("stored %d events, want 5", got)
	}
}

func TestAppAPIIsPublicOnlyWithPublicURL(t *testing.T) {
	r := newRig(t, allowing("192.0.2.0/24"))
	r.public.AppAPI = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	r.start()
	r.want(r.do("POST", "/v1/messages", nil), 404)
	r.edit(func(c *config.Config) { c.PublicURL = r.url })
	r.want(r.do("POST", "/v1/messages", nil), http.StatusTeapot) // although the allowlist leaves us out
	for _, path := range []string{"/", "/metrics", "/admin/events", "/flows"} {
		r.want(r.do("GET", path, nil), 404)
	}
}
