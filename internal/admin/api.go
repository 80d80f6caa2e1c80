package admin

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/bawab/bawab/internal/config"
	"github.com/bawab/bawab/internal/meta"
	"github.com/bawab/bawab/internal/store"
)

const maxRequestBytes = 64 << 10

// An APIError is the body of every answer but 200, under "error".
type APIError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *APIError) Error() string { return e.Message }

// Is lets a [Client]'s errors be told apart as a [Service]'s are.
func (e *APIError) Is(target error) bool {
	return target == ErrInvalid && e.Code == "invalid" || target == store.ErrNotFound && e.Code == "not_found"
}

type (
	errorBody struct {
		Error APIError `json:"error"`
	}
	cursorBody struct {
		Cursor store.Seq `json:"cursor"`
	}
	contactsBody struct {
		Contacts []string `json:"contacts"`
	}
)

// Handler serves /admin/ and /metrics, each behind its token. It belongs on the private listener only.
func (s *Service) Handler() http.Handler {
	api := http.NewServeMux()
	api.Handle("GET /admin/status", get(func(r *http.Request) (any, error) { return s.Status(r.Context()), nil }))
	api.Handle("GET /admin/report", get(func(*http.Request) (any, error) { return s.Monitor.Report(), nil }))
	api.Handle("GET /admin/head", get(func(r *http.Request) (any, error) {
		head, err := s.Head(r.Context())
		return cursorBody{head}, err
	}))
	api.Handle("GET /admin/events", get(func(r *http.Request) (any, error) {
		f, err := ParseFilter(r.URL.Query())
		if err != nil {
			return nil, err
		}
		return s.List(r.Context(), f)
	}))
	api.Handle("GET /admin/events/{id}", get(func(r *http.Request) (any, error) { return s.Find(r.Context(), r.PathValue("id")) }))
	api.Handle("GET /admin/contacts", get(func(r *http.Request) (any, error) {
		contacts, err := s.Contacts(r.Context(), r.URL.Query().Get("contact"))
		return contactsBody{contacts}, err
	}))
	api.Handle("POST /admin/events/{id}/replay", post(func(r *http.Request, o ReplayOptions) (any, error) {
		return s.Replay(r.Context(), r.PathValue("id"), o)
	}))
	api.Handle("POST /admin/events/{id}/copy", post(func(r *http.Request, o ReplayOptions) (any, error) {
		return s.Copy(r.Context(), r.PathValue("id"), o)
	}))
	api.Handle("POST /admin/replay", post(func(r *http.Request, b BulkReplay) (any, error) {
		// A step that has begun is finished, so that its cursor tells the truth.
		return s.ReplayMany(context.WithoutCancel(r.Context()), b)
	}))
	api.Handle("POST /admin/erase", post(func(r *http.Request, which Selection) (any, error) { return s.Erase(r.Context(), which) }))
	metrics := s.metricsHandler()
	api.Handle("GET /metrics", metrics)

	guarded := s.Guard(api, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="bawab"`)
		writeError(w, http.StatusUnauthorized, "unauthorized", "the admin token is missing or wrong")
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" && config.SameToken(bearer(r), s.Settings().MetricsToken) && !crossOrigin(r) {
			metrics.ServeHTTP(w, r)
			return
		}
		guarded.ServeHTTP(w, r)
	})
}

func get(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch v, err := answer(r); {
		case err == nil:
			writeJSON(w, http.StatusOK, v)
		case errors.Is(err, ErrInvalid):
			writeError(w, http.StatusBadRequest, "invalid", err.Error())
		case errors.Is(err, store.ErrNotFound):
			writeError(w, http.StatusNotFound, "not_found", "no event has that id: it may have passed the retention, or been erased")
		default:
			writeError(w, http.StatusServiceUnavailable, "store_unavailable", err.Error())
		}
	}
}

// post reads the body, which may be empty. An unknown member is refused, since a misspelt one would widen a replay.
func post[Body any](answer func(*http.Request, Body) (any, error)) http.HandlerFunc {
	return get(func(r *http.Request) (any, error) {
		var body Body
		data, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxRequestBytes))
		if err == nil && len(data) > 0 {
			err = json.Unmarshal(data, &body, json.RejectUnknownMembers(true))
		}
		if err != nil {
			return nil, invalidf("read the request: %w", err)
		}
		return answer(r, body)
	})
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	writeJSON(w, status, errorBody{APIError{Code: code, Message: message}})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, v, meta.Tolerant) // The caller has gone, or gets JSON that is cut short.
}
