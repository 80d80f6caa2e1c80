package edge

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/monitor"
	"github.com/bawab/bawab/signature"
)

const (
	rigSecret = "example-secret"
	rigToken  = "example-verify-token"
)

// A rig is a public listener on loopback whose intake keeps events in memory.
type rig struct {
	t        testing.TB
	addr     string
	url      string
	client   *http.Client
	settings atomic.Pointer[config.Config]
	monitor  *monitor.Monitor
	guard    *Guard
	tls      *TLS
	public   *Public
	server   *Server
	listener net.Listener

	mu     sync.Mutex
	log    strings.Builder
	events map[string]event.Event
	// storing, if set, is called before each write, which fails with its error.
	storing func([]event.Event) error
}

// newRig returns a rig that is bound and can still be adjusted before start.
func newRig(t testing.TB, edits ...func(*config.Config)) *rig {
	t.Helper()
	r := &rig{t: t, events: map[string]event.Event{}}
	var err error
	if r.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	r.addr = r.listener.Addr().String()
	cfg := config.Default()
	cfg.Listen, cfg.TLS.ACMEURL = r.addr, "https://127.0.0.1:1"
	cfg.Apps[config.DefaultName] = config.NewApp(rigToken, rigSecret)
	r.settings.Store(cfg)
	r.edit(edits...)
	r.client = &http.Client{
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	r.monitor = monitor.New(slog.New(slog.NewTextHandler(r, nil)), r.settings.Load)
	r.guard = NewGuard(r.settings.Load, r.monitor)
	r.public = &Public{Settings: r.settings.Load, Ready: func(context.Context) error { return r.store(nil) }}
	return r
}

func (r *rig) start(adjust ...func(*Server)) *rig {
	r.t.Helper()
	var err error
	if r.tls, err = NewTLS(r.settings.Load, r.monitor, r.listener.Addr()); err != nil {
		r.t.Fatal(err)
	}
	r.url = r.settings.Load().ListenURL()
	r.public.Webhook = NewWebhook(r.guard, r.tls, r)
	r.server = NewServer(r.public, r.tls.Config(), slog.New(slog.NewTextHandler(r, nil)))
	for _, f := range adjust {
		f(r.server)
	}
	served := make(chan error)
	go func() { served <- r.server.Serve(r.listener) }()
	r.t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.tls.Close()
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.server.Shutdown(now)
		if err := <-served; err != nil {
			r.t.Error(err)
		}
	})
	return r
}

// edit swaps the settings, as a reload does.
func (r *rig) edit(edits ...func(*config.Config)) {
	next := *r.settings.Load()
	for _, edit := range edits {
		edit(&next)
	}
	r.settings.Store(&next)
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) onStore(f func([]event.Event) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.storing = f
}

func (r *rig) store(events []event.Event) error {
	r.mu.Lock()
	storing := r.storing
	r.mu.Unlock()
	if storing == nil {
		return nil
	}
	return storing(events)
}

func (r *rig) Accept(_ context.Context, events []event.Event) (fresh, unrouted int, err error) {
	if err := r.store(events); err != nil {
		return 0, 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.events)
	for _, e := range events {
		r.events[e.ID] = e
	}
	return len(r.events) - before, 0, nil
}

func (r *rig) stored() (events []event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		events = append(events, e)
	}
	return events
}

// A rigAnswer has the status 0 if the request failed.
type rigAnswer struct {
	status int
	header http.Header
	body   string
}

// do sends a request with headers given as names and values in turn.
func (r *rig) do(method, target string, body io.Reader, headers ...string) rigAnswer {
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.url+target, body)
	if err != nil {
		return rigAnswer{body: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return rigAnswer{body: err.Error()}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return rigAnswer{body: err.Error()}
	}
	return rigAnswer{resp.StatusCode, resp.Header, string(text)}
}

func (r *rig) post(path, body, secret string, headers ...string) rigAnswer {
	headers = append(headers, signature.MetaHeader, signature.SignMeta([]byte(body), secret))
	return r.do(http.MethodPost, path, strings.NewReader(body), headers...)
}

func (r *rig) want(got rigAnswer, status int) {
	r.t.Helper()
	if got.status != status {
		r.t.Errorf("status = %d %q, want %d", got.status, got.body, status)
	}
}

// refused counts the refusals that the monitor has for a reason.
func (r *rig) refused(why monitor.Reason) (n int) {
	for _, tally := range r.monitor.Report().Refusals {
		if tally.Reason == why {
			n += tally.Count
		}
	}
	return n
}

func (r *rig) wantRefused(why monitor.Reason, n int) {
	r.t.Helper()
	if got := r.refused(why); got != n {
		r.t.Errorf("%d refusals for %s, want %d; all: %+v", got, why, n, r.monitor.Report().Refusals)
	}
}

// await waits for what real sockets bring about in their own time.
func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s; the log:\n%s", what, r.logged())
		}
	}
}

// rawStatus reads an answer from a bare connection, and returns 0 if it is closed instead.
func rawStatus(c net.Conn) int {
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

// textWebhook returns a WhatsApp message; text goes into the JSON as it is.
func textWebhook(id int, text string) string {
	return fmt.Sprintf(`{"object":"whatsapp_business_account","entry":[{"id":"1029384756","changes":[{"field":"messages","value":{`+
		`"messaging_product":"whatsapp","metadata":{"phone_number_id":"5566778899"},`+
		`"messages":[{"id":"wamid.%d","from":"966500000001","timestamp":"1798881304","type":"text","text":{"body":"%s"}}]}}]}]}`, id, text)
}

// webhookOfSize pads a message with spaces, which cost little to split.
func webhookOfSize(id, size int) string {
	body := textWebhook(id, "hello")
	return body + strings.Repeat(" ", size-len(body))
}

// batchOf returns a body of n messages, numbered from first.
func batchOf(first, n int, text string) string {
	var entries []string
	for i := range n {
		_, entry, _ := strings.Cut(textWebhook(first+i, text), "[")
		entries = append(entries, strings.TrimSuffix(entry, "]}"))
	}
	return `{"object":"whatsapp_business_account","entry":[` + strings.Join(entries, ",") + "]}"
}
