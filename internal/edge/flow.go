package edge

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/flowcrypto"
	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/delivery"
	"github.com/bawab/bawab/internal/link"
	"github.com/bawab/bawab/internal/meta"
	"github.com/bawab/bawab/internal/monitor"
	"github.com/bawab/bawab/internal/store"
)

// The statuses that have a meaning of their own to a Flow.
const (
	flowCannotDecrypt = 421 // the phone fetches the public key again, and resends
	flowTokenSpent    = 427 // the phone shows error_msg
	flowBadSignature  = 432
)

const (
	// flowTime leaves one of Meta's 10 seconds for the way there and back.
	flowTime = 9 * time.Second
	// maxFlows keeps most of the listener's connections for webhooks, however
	// many Flows arrive and however slow their app is.
	maxFlows = maxConnections / 4
	// maxFlowBody is far above any form, whose uploads travel apart.
	maxFlowBody = 2 << 20
)

// Memos remembers the Flows requests that have been seen.
type Memos interface {
	Claim(ctx context.Context, m store.Memo) (held []byte, won bool, err error)
}

// FlowParts are what [Flows] works with.
type FlowParts struct {
	Memos Memos
	// Intake takes error notices.
	Intake Intake
	Client *delivery.Client
	Links  *link.Sealer
}

// Flows answers Meta at /flows and /flows/NAME, while the customer waits.
type Flows struct {
	guard   *Guard
	parts   FlowParts
	timeout time.Duration
	inHand  *semaphore.Weighted
	// decrypting gives RSA at most half of the processors.
	decrypting *semaphore.Weighted
}

// NewFlows returns the handler.
func NewFlows(guard *Guard, parts FlowParts) *Flows {
	return &Flows{
		guard: guard, parts: parts, timeout: flowTime,
		inHand:     semaphore.NewWeighted(maxFlows),
		decrypting: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2))),
	}
}

// An exchange is one signed request on its way to an answer.
type exchange struct {
	name       string
	flow       config.Flow
	appSecrets []string
	began      time.Time
	request    flowRequest // zero until the body is decrypted
}

// A flowResult is how an exchange ends: with a body, or with a reason that is
// safe to log and that the sender is never told.
type flowResult struct {
	status int
	body   []byte
	reason string
}

func flowFailure(status int, reason string) flowResult {
	return flowResult{status: status, reason: reason}
}

func (h *Flows) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := h.guard.visit(w, r, monitor.AtFlows)
	defer v.leave()
	name := nameIn(r.URL.Path)
	flow, known := v.settings.Flows[name]
	v.app = flow.App
	switch {
	case !v.allowed():
		return
	case !known:
		v.refuse(http.StatusNotFound, monitor.UnknownFlow)
		return
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		v.refuse(http.StatusMethodNotAllowed, monitor.MissingSignature)
		return
	}
	x := &exchange{name: name, flow: flow, appSecrets: v.settings.Apps[flow.App].Secrets, began: time.Now()}
	secret, ok := v.readSigned(maxFlowBody, flowBadSignature, x.appSecrets)
	if !ok {
		return
	}

	ctx, cancel := context.WithDeadline(r.Context(), x.began.Add(h.timeout))
	defer cancel()
	result := h.answer(ctx, x, v.body)
	h.guard.monitor.Flow(monitor.FlowExchange{
		App: flow.App, Flow: name, Secret: secret, Action: x.request.Action,
		Status: result.status, Reason: result.reason, Took: time.Since(x.began),
	})
	writeText(w, result.status, string(result.body))
}

// answer takes a verified body to its encrypted answer.
func (h *Flows) answer(ctx context.Context, x *exchange, body []byte) flowResult {
	if !h.inHand.TryAcquire(1) {
		return flowFailure(http.StatusServiceUnavailable, "too many Flows requests are in hand: the app is slow, or they come faster than they can be decrypted")
	}
	defer h.inHand.Release(1)

	sealed, err := h.decrypt(ctx, x.flow, body)
	if errors.Is(err, flowcrypto.ErrDecrypt) {
		return flowFailure(flowCannotDecrypt, err.Error()+"; if this goes on, check the key with 'bawab doctor'")
	} else if err != nil {
		return flowFailure(http.StatusServiceUnavailable, "Flows requests come faster than they can be decrypted: give the gateway more processors")
	}
	if x.request, err = parseFlowRequest(sealed.Body); err != nil {
		return flowFailure(flowCannotDecrypt, "the decrypted request is not the JSON object that a Flow sends")
	}
	if signed := x.request.TokenSignature; signed != nil {
		if err := flowcrypto.VerifyToken(*signed, x.request.Token, x.appSecrets...); err != nil {
			return flowFailure(flowBadSignature, err.Error())
		}
	}

	result := h.respond(ctx, x, sealed)
	if result.reason == "" {
		if result.body, err = sealed.Answer(result.body); err != nil {
			return flowFailure(http.StatusInternalServerError, err.Error())
		}
	}
	return result
}

// decrypt waits its turn only while that leaves the app most of the time.
func (h *Flows) decrypt(ctx context.Context, flow config.Flow, body []byte) (*flowcrypto.Request, error) {
	ctx, cancel := context.WithTimeout(ctx, h.timeout/3)
	defer cancel()
	if err := h.decrypting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.decrypting.Release(1)
	keys := make([]*rsa.PrivateKey, len(flow.Keys))
	for i, key := range flow.Keys {
		keys[i] = key.Key
	}
	return flowcrypto.Decrypt(body, keys...)
}

// respond finds the answer, in plaintext.
func (h *Flows) respond(ctx context.Context, x *exchange, sealed *flowcrypto.Request) flowResult {
	// The answer to a ping never changes, so encrypting it twice gives nothing away.
	if x.request.Action == "ping" {
		return flowResult{status: http.StatusOK, body: []byte(`{"data":{"status":"active"}}`)}
	}

	fingerprint := sealed.Fingerprint()
	seen := store.Memo{Key: store.NewKey("flow", string(fingerprint[:])), Until: x.began.Add(store.IDLifetime)}
	if _, first, err := h.parts.Memos.Claim(ctx, seen); err != nil {
		return flowFailure(http.StatusServiceUnavailable, "the store could not write, so the request could not be told from a repeat")
	} else if !first {
		return flowFailure(flowCannotDecrypt, "the request repeats an earlier one, and a second answer under its key would expose both")
	}

	if x.request.isErrorNotice() {
		return h.acknowledge(ctx, x, sealed.Body)
	}
	return h.askApp(ctx, x, sealed.Body)
}

// acknowledge answers an error notice, once it is stored as an event.
func (h *Flows) acknowledge(ctx context.Context, x *exchange, notice []byte) flowResult {
	at := x.began.Truncate(time.Millisecond)
	data, err := meta.Clean(notice)
	if err == nil {
		_, _, err = h.parts.Intake.Accept(ctx, []event.Event{{
			ID:   meta.RandomID(), // A repeat never gets this far.
			Type: event.WhatsAppFlowError, Timestamp: at, ReceivedAt: at, App: x.flow.App, Data: data,
		}})
	}
	if err != nil {
		return flowFailure(http.StatusServiceUnavailable, "the store could not write the Flow's error notice")
	}
	return flowResult{status: http.StatusOK, body: []byte(`{"data":{"acknowledged":true}}`)}
}

// A flowRequest is what the gateway itself reads of a decrypted request.
type flowRequest struct {
	Action         string         `json:"action"`
	Data           jsontext.Value `json:"data"`
	Token          string         `json:"flow_token"`
	TokenSignature *string        `json:"flow_token_signature"`
}

// flowJSON lets through the broken text that a phone can send, but no repeated
// name: the app might act on another flow_token than the one that was checked.
var flowJSON = jsontext.AllowInvalidUTF8(true)

func parseFlowRequest(plaintext []byte) (r flowRequest, err error) {
	if kind := jsontext.Value(plaintext).Kind(); kind != '{' {
		return r, fmt.Errorf("want an object, not %v", kind)
	}
	err = json.Unmarshal(plaintext, &r, flowJSON)
	return r, err
}

// isErrorNotice reports whether the phone is saying that it could not use the
// previous answer. Meta documents the key under two names, and a form may well
// have a field of either name, so error_message must be there too.
func (r flowRequest) isErrorNotice() bool {
	var data struct {
		Error    jsontext.Value `json:"error"`
		ErrorKey jsontext.Value `json:"error_key"`
		Message  jsontext.Value `json:"error_message"`
	}
	return (r.Action == "INIT" || r.Action == "data_exchange") &&
		json.Unmarshal(r.Data, &data, flowJSON) == nil &&
		data.Message != nil && (data.Error != nil || data.ErrorKey != nil)
}
