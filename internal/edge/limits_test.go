package edge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/edge/edgetest"
	"github.com/bawab/bawab/internal/monitor"
)

func (b *budget) load() (used, waiting int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used, len(b.waiting)
}

func TestADeclaredLengthTakesNoBudget(t *testing.T) {
	r := newRig(t).start()
	for range 100 {
		edgetest.Stall(t, r.addr, edgetest.ForgedHead(maxBody)+"{")
	}
	r.onStore(func([]event.Event) error {
		if used, _ := r.guard.large.load(); used != 4<<20 {
			return fmt.Errorf("%d bytes are in use", used)
		}
		return nil
	})
	r.want(r.post("/webhook", webhookOfSize(1, 3<<20), rigSecret), 200)
	r.wantRefused(monitor.TooSlow, 0)
}

func TestStalledBodiesGiveWay(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	// Each sends just enough to be given all its room, and together they overdraw the budget.
	for i := range budgetSize/maxBody + 1 {
		edgetest.Stall(t, r.addr, edgetest.ForgedHead(maxBody)+strings.Repeat(" ", maxBody/2+1))
		r.await("the room", func() bool { used, _ := r.guard.large.load(); return used == (i+1)*maxBody })
	}

	r.want(r.post("/webhook", textWebhook(1, "hello"), rigSecret), 200)
	r.want(r.post("/webhook", webhookOfSize(2, mediumBody), rigSecret), 200)
	r.wantRefused(monitor.TooSlow, 0) // Those two needed nobody's room.

	r.want(r.post("/webhook", webhookOfSize(3, 3<<20), rigSecret), 200)
	if r.refused(monitor.TooSlow) == 0 {
		t.Error("the batch found room that nobody gave up")
	}
}

func TestBatchesTakeTurns(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	var storing atomic.Int32
	r.onStore(func([]event.Event) error {
		defer storing.Add(-1)
		n := storing.Add(1)
		time.Sleep(10 * time.Millisecond) // A slow disk gives others the time to overlap.
		if used, _ := r.guard.large.load(); n > 1 || used > budgetSize+maxBody {
			t.Errorf("%d batches are being stored, with %d bytes in use", n, used)
		}
		return nil
	})
	var senders sync.WaitGroup
	for i := range 16 {
		senders.Go(func() { r.want(r.post("/webhook", webhookOfSize(i, 3<<20), rigSecret), 200) })
	}
	senders.Wait()
	r.await("an empty budget", func() bool { used, _ := r.guard.large.load(); return used == 0 })
}

func TestIdleConnectionsCannotLockMetaOut(t *testing.T) {
	const limit = 8
	r := newRig(t).start(func(s *Server) { s.limit = limit })
	var dials atomic.Int32
	r.client.Transport = &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, addr)
	}}
	r.want(r.post("/webhook", textWebhook(1, "hello"), rigSecret), 200)

	closed := make(chan struct{}, 3*limit)
	for i := range cap(closed) {
		c := edgetest.Stall(t, r.addr, []string{"", "POST /webhook HT", edgetest.ForgedHead(100)}[i%3])
		go func() { rawStatus(c); closed <- struct{}{} }()
	}
	for range cap(closed) - limit + 1 {
		select {
		case <-closed:
		case <-time.After(headerTimeout / 2):
			t.Fatal("more connections are open than the limit")
		}
	}
	r.want(r.post("/webhook", textWebhook(2, "hello"), rigSecret), 200)
	if dials.Load() != 1 {
		t.Error("the connection that Meta had used was closed for a stranger's")
	}
	r.client = &http.Client{Transport: &http.Transport{}}
	r.want(r.post("/webhook", textWebhook(3, "hello"), rigSecret), 200)
}

type remoteConn struct {
	net.Conn
	addr string
}

func (c remoteConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(c.addr), 1))
}

func TestWhichConnectionGivesWay(t *testing.T) {
	l := &listener{limit: 3, crowds: map[netip.Prefix]*crowd{}}
	arrive := func(addr string) (c, surplus *conn) {
		c = &conn{Conn: remoteConn{addr: addr}, listener: l}
		c.rest()
		if surplus = l.add(c); surplus != nil {
			l.remove(surplus)
		}
		return c, surplus
	}
	arrive("192.0.2.1")
	first, _ := arrive("2001:db8::1")
	arrive("2001:db8::2")
	if _, surplus := arrive("192.0.2.2"); surplus != first {
		t.Error("want the oldest of the largest crowd to give way, and not the oldest of all")
	}
	for _, c := range l.conns {
		c.prove()
	}
	if c, surplus := arrive("192.0.2.3"); surplus != c || len(l.conns) != 3 || len(l.crowds) != 3 {
		t.Error("want the newcomer turned away while every connection is at work")
	}
}

func TestHeaderLimit(t *testing.T) {
	r := newRig(t).start()
	r.want(r.do("GET", "/healthz", nil, "Cookie", strings.Repeat("a", maxHeaderBytes-200)), 200)
	r.client.CloseIdleConnections()
	r.want(r.do("GET", "/healthz", nil, "Cookie", strings.Repeat("a", maxHeaderBytes)), 431)
}

func TestStalledHeadsAreBounded(t *testing.T) {
	r := newRig(t).start(func(s *Server) { s.http.ReadHeaderTimeout = time.Hour })
	head := "POST /webhook HTTP/1.1\r\nCookie: " + strings.Repeat("a", maxHeaderBytes-100)
	const surplus = 20
	var closed atomic.Int32
	for range maxHeads/len(head) + surplus {
		c := edgetest.Stall(t, r.addr, head)
		go func() { rawStatus(c); closed.Add(1) }()
	}
	r.await("the surplus to be closed", func() bool { return closed.Load() >= surplus })
	r.want(r.post("/webhook", textWebhook(1, "hello"), rigSecret), 200)
	if n := closed.Load(); n > 3*surplus {
		t.Errorf("%d connections were closed, want about %d", n, surplus)
	}
}

func TestSlowSendersAreCutOff(t *testing.T) {
	t.Parallel()
	r := newRig(t).start(func(s *Server) { s.http.ReadHeaderTimeout, s.http.ReadTimeout = 500*time.Millisecond, time.Second })
	head, body := edgetest.Stall(t, r.addr, "POST /webhook HTTP/1.1\r\n"), edgetest.Stall(t, r.addr, edgetest.ForgedHead(100)+"{")
	if h, b := rawStatus(head), rawStatus(body); h != 0 || b != 408 {
		t.Errorf("statuses = %d and %d, want a closed connection and 408", h, b)
	}
	r.wantRefused(monitor.TooSlow, 1)
}

// streamingRig serves handler as the app API.
func streamingRig(t *testing.T, handler http.HandlerFunc) *rig {
	r := newRig(t, func(c *config.Config) { c.PublicURL = "https://bawab.example" })
	r.public.AppAPI = handler
	return r
}

func TestAnUploadMayOutlastTheRequestTimeout(t *testing.T) {
	t.Parallel()
	r := streamingRig(t, func(w http.ResponseWriter, req *http.Request) {
		extended := http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
		n, err := io.Copy(io.Discard, req.Body)
		fmt.Fprint(w, n, errors.Join(extended, err, req.Context().Err()))
	}).start(func(s *Server) { s.http.ReadTimeout = 50 * time.Millisecond })
	upload, w := io.Pipe()
	go func() {
		for range 4 {
			time.Sleep(50 * time.Millisecond)
			_, _ = w.Write(make([]byte, maxBody))
		}
		w.Close()
	}()
	if got, want := r.do("POST", "/v1/media", upload).body, fmt.Sprint(4*maxBody, nil); got != want {
		t.Errorf("the handler read %q, want %q", got, want)
	}
}

func TestADownloadKeepsItsConnection(t *testing.T) {
	file := strings.Repeat("0123456789", stride)
	started, finish := make(chan struct{}), make(chan struct{})
	r := streamingRig(t, func(w http.ResponseWriter, _ *http.Request) {
		close(started)
		<-finish
		fmt.Fprint(w, file)
	}).start(func(s *Server) { s.limit = 1 })
	downloaded := make(chan string)
	go func() { downloaded <- r.do("GET", "/v1/media/1", nil).body }()
	<-started
	if got := rawStatus(edgetest.Stall(t, r.addr, "GET /healthz HTTP/1.0\r\n\r\n")); got != 0 {
		t.Errorf("a connection past the limit was answered with %d", got)
	}
	close(finish)
	if got := <-downloaded; got != file {
		t.Errorf("downloaded %.80q, want the file", got)
	}
}

func TestAReaderThatStallsIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			name           string
			strides        int           // that the reader takes, of 3
			deadline, want time.Duration // the handler's own; when Write returns
		}{
			{"keeping up", 3, time.Hour, 60 * time.Second},
			{"stalling", 1, time.Hour, 20*time.Second + stallTimeout},
			{"past the handler's deadline", 1, 25 * time.Second, 25 * time.Second},
		} {
			near, far := net.Pipe()
			go func() {
				for range c.strides {
					time.Sleep(20 * time.Second)
					_, _ = io.CopyN(io.Discard, far, stride)
				}
			}()
			own, began := &conn{Conn: near}, time.Now()
			_ = own.SetWriteDeadline(began.Add(c.deadline))
			if n, err := own.Write(make([]byte, 3*stride)); n != c.strides*stride || time.Since(began) != c.want {
				t.Errorf("%s: wrote %d bytes in %v, error %v", c.name, n, time.Since(began), err)
			}
		}
	})
}

func TestShutdownAnswersTheWebhookInHand(t *testing.T) {
	r := newRig(t).start()
	stopped := make(chan error)
	r.onStore(func([]event.Event) error {
		stopping := make(chan struct{})
		r.server.http.RegisterOnShutdown(sync.OnceFunc(func() { close(stopping) }))
		go func() { stopped <- r.server.Shutdown(t.Context()) }()
		<-stopping
		return nil
	})
	r.want(r.post("/webhook", textWebhook(1, "hello"), rigSecret), 200)
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestBatchesShareOneWriteAndAnOrdinaryWebhookPassesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{events: map[string]event.Event{}}
		var writing atomic.Int64
		disk := make(chan struct{})
		r.onStore(func(events []event.Event) error {
			writing.Add(int64(len(events)))
			<-disk
			return nil
		})
		p := newPorter(r)
		post := func(body string, want int) {
			var tally monitor.Webhook
			if err := p.store(t.Context(), []byte(body), time.Now(), &tally); err != nil || tally.Fresh != want {
				t.Errorf("stored %d events, want %d: %v", tally.Fresh, want, err)
			}
		}
		for i, size := range []int{3*maxWriting + 1, 2} {
			go post(batchOf(1000*i, size, "hello"), size)
			synctest.Wait()
		}
		go post(textWebhook(-1, "hello"), 1)
		if synctest.Wait(); writing.Load() != maxWriting+1 {
			t.Errorf("%d events are being written, want %d of a batch and the ordinary one", writing.Load(), maxWriting)
		}
		close(disk)
		if synctest.Wait(); len(r.stored()) != 3*maxWriting+4 {
			t.Errorf("%d events were stored", len(r.stored()))
		}
	})
}
