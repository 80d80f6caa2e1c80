//go:build linux

package rig

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bawab/bawab/signature"
)

// Each figure and each "none lost" rests on the app noticing these faults.
func TestTheAppNoticesWhatAGatewayGetsWrong(t *testing.T) {
	for name, c := range map[string]struct {
		forward              []int // of four events on one line
		secret               string
		lost, early, repeats int
		fault                bool
	}{
		"nothing":        {forward: []int{0, 1, 2, 3}, secret: GatewaySecret},
		"a repeat":       {forward: []int{0, 1, 0, 1, 2, 3}, secret: GatewaySecret, repeats: 2},
		"order":          {forward: []int{0, 2, 3, 1}, secret: GatewaySecret, early: 2, fault: true},
		"the last lost":  {forward: []int{0, 1, 2, 2}, secret: GatewaySecret, lost: 1, repeats: 1},
		"the first lost": {forward: []int{1, 2, 3}, secret: GatewaySecret, lost: 1, early: 3, fault: true},
		"the secret":     {forward: []int{0, 1, 2, 3}, secret: AppSecret, fault: true},
	} {
		t.Run(name, func(t *testing.T) {
			bodies := make(chan []byte, 4)
			gateway := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				bodies <- body
			}))
			defer gateway.Close()
			load := NewLoad(Traffic{Senders: 1})
			app := NewApp(load)
			if err := app.Start(); err != nil {
				t.Fatal(err)
			}
			defer app.Stop()
			if _, err := load.Run(t.Context(), cap(bodies), patience, gateway.URL); err != nil {
				t.Fatal(err)
			}
			sent := [][]byte{<-bodies, <-bodies, <-bodies, <-bodies}
			if size := len(sent[0]); size < 550 || size > 590 {
				t.Errorf("a webhook has %d bytes, and the docs say about 570", size)
			}
			for _, i := range c.forward {
				request, _ := http.NewRequest(http.MethodPost, app.URL(), bytes.NewReader(sent[i]))
				request.Header.Set("X-Gateway-Signature", signature.SignBody(sent[i], c.secret))
				request.Close = true
				if _, err := http.DefaultClient.Do(request); err != nil {
					t.Fatal(err)
				}
			}

			over, cancel := context.WithCancel(t.Context())
			cancel()
			got, err := app.Drain(over, load)
			if (err != nil) != (c.lost > 0) || (got.Fault() != nil) != c.fault ||
				got.Events != len(sent)-c.lost || got.Early != c.early || got.Repeats != c.repeats {
				t.Errorf("got %+v, %v; want %+v", got, err, c)
			}
		})
	}
}

func TestAWebhookInALogIsALeak(t *testing.T) {
	if found := Leaks(string(mark{}.appendChange(nil, "", epoch))); len(found) != 5 {
		t.Errorf("found %q, want the name, the text, the mark, the wamid and the phone number", found)
	}
}

func TestLeaksTellsAPhoneNumberFromATime(t *testing.T) {
	for line, want := range map[string]int{
		`{"time":"2027-01-04T14:35:39.849665012Z","msg":"delivered"}`: 0,
		`{"time":"2027-01-04T14:35:39.8Z","from":"966501000007"}`:     1,
	} {
		if found := Leaks(line); len(found) != want {
			t.Errorf("found %q in %s, want %d", found, line, want)
		}
	}
}
