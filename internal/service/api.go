package service

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/internal/service/control"
	"github.com/paddock-sandbox/paddock/internal/service/page"
	"github.com/paddock-sandbox/paddock/policy"
)

// api is the JSON API. It trusts its caller: the page's door has checked the secret.
func (s *service) api() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/events", s.events)
	mux.Handle("GET /api/status", endpoint(func(struct{}) (any, error) { return s.status(), nil }))
	mux.Handle("GET /api/approvals", endpoint(func(struct{}) (any, error) { return s.control.Queue.List(), nil }))
	mux.Handle("POST /api/answer", endpoint(s.answer))
	mux.Handle("GET /api/policy", endpoint(s.show))
	mux.Handle("POST /api/draft", endpoint(s.show))
	mux.Handle("POST /api/preview", endpoint(s.preview))
	mux.Handle("POST /api/save", endpoint(s.save))
	mux.Handle("POST /api/explain", endpoint(s.explain))
	mux.Handle("POST /api/offer", endpoint(s.offer))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux.ServeHTTP(w, r)
		s.worked()
	})
}

const maxBody = 4 << 20

func endpoint[Request any](handle func(Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req Request
		body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
		body.DisallowUnknownFields()
		if err := body.Decode(&req); err != nil && !errors.Is(err, io.EOF) {
			page.Refuse(w, http.StatusBadRequest, fmt.Sprintf("cannot read the request as JSON of at most %d MiB: %v", maxBody>>20, err))
			return
		}
		reply, err := handle(req)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // the caller may have gone
	}
}

func fail(w http.ResponseWriter, err error) {
	code := http.StatusUnprocessableEntity
	switch {
	case errors.Is(err, policy.ErrConflict):
		code = http.StatusConflict
	case errors.Is(err, control.ErrGone):
		code = http.StatusGone
	}
	page.Refuse(w, code, err.Error())
}

type statusReply struct {
	Policy   string         `json:"policy"`
	Revision string         `json:"revision"` // of the last good policy
	Mode     policy.Mode    `json:"mode,omitempty"`
	Network  policy.Network `json:"network,omitempty"`
	Home     string         `json:"home"`
	// Error says why the policy does not load, and Failure why the last reconcile is incomplete.
	Error      string   `json:"error,omitempty"`
	Failure    string   `json:"failure,omitempty"`
	Notices    []string `json:"notices,omitempty"`
	Generation int      `json:"generation"`
	Workspaces []string `json:"workspaces"`
	enforce.Status
	// Standing counts, for each entry of allowedDirs as written, the workspaces that have a grant by it.
	Standing map[string]int `json:"standing"`
}

func (s *service) status() *statusReply {
	now := s.state()
	r := &statusReply{Policy: s.file, Home: s.dirs.Home, Error: message(now.invalid), Notices: now.notices, Generation: now.generation, Standing: map[string]int{}}
	if now.good != nil {
		r.Revision, r.Mode, r.Network = now.good.Digest(), now.good.Mode, now.good.Network
	}
	r.Workspaces, _ = s.workspaces()
	var err error
	r.Status, err = s.Reconciler.Status()
	r.Failure = message(cmp.Or(now.failed, err))
	counted := make(map[string]map[string]bool, len(r.Workspaces))
	for _, dir := range r.Workspaces {
		counted[dir] = map[string]bool{}
	}
	for _, e := range r.Grants {
		if rules := counted[e.Workspace]; rules != nil && !rules[e.Rule] {
			rules[e.Rule] = true
			r.Standing[e.Rule]++
		}
	}
	return r
}

func (s *service) answer(req struct {
	ID      string `json:"id"`
	Approve bool   `json:"approve"`
}) (any, error) {
	return struct{}{}, s.control.Queue.Answer(req.ID, req.Approve, "on the page")
}
