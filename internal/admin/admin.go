// Package admin serves the admin port: the HTTP API, probes and metrics. It is
// a thin layer over package control.
package admin

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
)

const apiPrefix = "/api/v1"

// Options are the parts of a Server.
type Options struct {
	Control *control.Control
	Metrics http.Handler
	// Dashboard serves what no other path takes, to anyone. It may be nil.
	Dashboard http.Handler
	Version   string
	Log       *slog.Logger
}

// Server is the handler of the admin port.
type Server struct {
	control  *control.Control
	log      *slog.Logger
	mux      *http.ServeMux
	api      huma.API
	access   atomic.Pointer[access]
	draining atomic.Bool
}

// New returns a Server with the tokens of file.
func New(file *config.File, o Options) *Server {
	s := &Server{control: o.Control, log: o.Log, mux: http.NewServeMux()}
	s.Reload(file)
	s.api = humago.New(s.mux, apiConfig(o.Version))
	s.addOperations()
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeProbe(w, http.StatusOK, "ok") })
	s.mux.HandleFunc("GET /readyz", s.ready)
	s.mux.Handle("GET /metrics", s.require(config.RoleViewer, o.Metrics))
	s.mux.Handle("/mcp", s.require(config.RoleAgent, s.mcpHandler(o.Version)))
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if o.Dashboard != nil && !strings.HasPrefix(r.URL.Path, "/api/") && s.allowedMethods(r) == nil {
			o.Dashboard.ServeHTTP(w, r)
			return
		}
		s.noRoute(w, r)
	})
	return s
}

// Drain makes /readyz fail, so that load balancers stop sending traffic.
func (s *Server) Drain() { s.draining.Store(true) }

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if refusal := s.access.Load().checkBrowser(r); refusal != "" {
		writeProblem(w, http.StatusForbidden, refusal)
		return
	}
	// This is what curl -d sends. Web forms do too, and were refused above.
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		r.Header.Set("Content-Type", "application/json")
	}
	s.mux.ServeHTTP(w, r)
}

// ready stays ready while the store is away, since traffic is still served.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.draining.Load():
		writeProbe(w, http.StatusServiceUnavailable, "draining")
	case s.control.Degraded():
		writeProbe(w, http.StatusOK, "degraded")
	default:
		writeProbe(w, http.StatusOK, "ready")
	}
}

func writeProbe(w http.ResponseWriter, status int, state string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"status": state})
}

func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	if allowed := strings.Join(s.allowedMethods(r), ", "); allowed != "" {
		w.Header().Set("Allow", allowed)
		writeProblem(w, http.StatusMethodNotAllowed, "this path takes "+allowed)
		return
	}
	writeProblem(w, http.StatusNotFound, "the admin port has no such path: "+apiPrefix+"/openapi.json lists its calls")
}

// allowedMethods lists the methods under which r's path has a handler of its own.
func (s *Server) allowedMethods(r *http.Request) (allowed []string) {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	return allowed
}
