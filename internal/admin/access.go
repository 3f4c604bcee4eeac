package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/routing"
)

// roles are in rising order of rights.
var roles = []config.Role{config.RoleViewer, config.RoleAgent, config.RoleAdmin}

// access says who may use the port. It is immutable.
type access struct {
	tokens []token
	hosts  routing.Hosts
}

// token holds a digest, so that comparing takes the same time for any length.
type token struct {
	digest [sha256.Size]byte
	caller control.Caller
}

// Reload puts the tokens and hosts of file into force.
func (s *Server) Reload(file *config.File) {
	a := &access{hosts: routing.NewHosts(file.AllowedHosts)}
	for _, t := range file.Admin.Tokens {
		caller := control.Caller{Name: t.Name, Role: t.Role}
		a.tokens = append(a.tokens, token{sha256.Sum256([]byte(t.Token)), caller})
	}
	s.access.Store(a)
}

// identify returns who sent an Authorization header. With no tokens
// configured, that is an admin.
func (a *access) identify(authorization string) (caller control.Caller, known bool) {
	if len(a.tokens) == 0 {
		return control.Caller{Name: "admin", Role: config.RoleAdmin}, true
	}
	scheme, presented, _ := strings.Cut(authorization, " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(presented)))
	for _, t := range a.tokens {
		if subtle.ConstantTimeCompare(digest[:], t.digest[:]) == 1 {
			caller, known = t.caller, true
		}
	}
	return caller, known && strings.EqualFold(scheme, "Bearer")
}

// authorize returns the caller if it has at least role, and else answers for itself.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request, role config.Role) (control.Caller, bool) {
	caller, known := s.access.Load().identify(r.Header.Get("Authorization"))
	if !known {
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeProblem(w, http.StatusUnauthorized, "send one of admin.tokens as Authorization: Bearer TOKEN")
		return caller, false
	}
	if r.Context().Value(viaMCP{}) != nil {
		caller.Name, caller.Role = caller.Name+" via MCP", config.RoleAgent // /mcp let in no lesser role
	}
	if slices.Index(roles, caller.Role) < slices.Index(roles, role) {
		writeProblem(w, http.StatusForbidden, fmt.Sprintf("this call needs the role %s, and the token has %s", role, caller.Role))
		return caller, false
	}
	return caller, true
}

func (s *Server) require(role config.Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, ok := s.authorize(w, r, role); ok {
			next.ServeHTTP(w, r.WithContext(control.WithCaller(r.Context(), caller)))
		}
	})
}

// checkBrowser says why r looks like the work of a foreign web page, or "".
// Such a page either shows its Origin, or has pointed a name of its own at this
// address. The second is harmless once tokens are needed, since it has none.
func (a *access) checkBrowser(r *http.Request) string {
	if len(a.tokens) == 0 && !a.hosts.Allow([]byte(r.Host)) {
		return "this Host is not allowed: use localhost or an IP address, or add it to allowed_hosts"
	}
	// The browser's own word holds behind a proxy that rewrites Host.
	origin := r.Header.Get("Origin")
	if origin == "" || r.Header.Get("Sec-Fetch-Site") == "same-origin" {
		return ""
	}
	if from, err := url.Parse(origin); err != nil || from.Host == "" || !strings.EqualFold(from.Host, r.Host) {
		return "a web page of another Origin may not call the admin port"
	}
	return ""
}
