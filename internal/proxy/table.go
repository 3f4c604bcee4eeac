package proxy

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/telemetry"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// Table is everything that decides where a request goes.
type Table struct {
	// Routes are tried in order, and every backend that they name is in Backends.
	Routes         []*routing.Route
	Backends       map[string]*upstream.Backend
	DefaultBackend string

	ClientKeys []string
	// AdminTokens open nothing here, but like ClientKeys they reach no backend.
	AdminTokens                  []string
	AllowedOrigins, AllowedHosts []string
	// MaxBody bounds one request's body, and MaxHeld all that are in memory at once.
	MaxBody, MaxHeld int64
}

// table is a Table with its names resolved.
type table struct {
	Table
	matcher   *routing.Matcher
	routes    []*route
	unmatched *target // nil without a default backend
	// keys holds the digests of the gateway's own secrets, true for client keys.
	keys  map[[sha256.Size]byte]bool
	hosts routing.Hosts
}

type route struct {
	*routing.Route
	targets   []target // by arm
	otherwise *route
	// spread is set when a live variant's backend may not know the control's conversations.
	spread             bool
	shadows            []int
	answer, confidence answerSource
}

// target is where one variant's requests go.
type target struct {
	arm     *routing.Arm // nil for the default backend
	backend *upstream.Backend
	// trusted is set when the client's credentials may be passed on.
	trusted bool
	path    []byte // the variant's, if it has one
	labels  telemetry.Labels
	series  *telemetry.Series
}

// Publish swaps the table. Requests in flight finish on the one they began with.
func (p *Proxy) Publish(given Table) {
	given.MaxBody = cmp.Or(given.MaxBody, config.DefaultMaxBody)
	given.MaxHeld = cmp.Or(given.MaxHeld, config.DefaultMaxHeld)
	t := &table{Table: given, keys: map[[sha256.Size]byte]bool{}}
	for _, token := range t.AdminTokens {
		t.keys[sha256.Sum256([]byte(token))] = false
	}
	for _, key := range t.ClientKeys {
		t.keys[sha256.Sum256([]byte(key))] = true
	}
	hosts := slices.Clone(t.AllowedHosts)

	// Bandits publish on every tick, so only what changed is bound again.
	bound := map[string]*route{}
	if old := p.current.Load(); old != nil {
		for _, r := range old.routes {
			bound[r.ID] = r
		}
	}
	matches := make([]split.Match, len(t.Routes))
	for i, compiled := range t.Routes {
		r := bound[compiled.ID]
		if r == nil || r.Route != compiled || !r.uses(t.Backends) {
			r = p.bind(compiled, t.Backends)
		}
		t.routes, matches[i] = append(t.routes, r), compiled.Spec.Match
		hosts = append(hosts, compiled.Spec.Match.Host)
	}
	t.matcher = routing.NewMatcher(matches)
	t.hosts = routing.NewHosts(hosts)
	if b := t.Backends[t.DefaultBackend]; b != nil {
		t.unmatched = new(p.newTarget(b, b, telemetry.Labels{}))
	}
	p.current.Store(t)
}

func (r *route) uses(backends map[string]*upstream.Backend) bool {
	for _, t := range r.targets {
		if backends[t.backend.Name] != t.backend {
			return false
		}
	}
	return r.otherwise == nil || r.otherwise.uses(backends)
}

func (p *Proxy) bind(compiled *routing.Route, backends map[string]*upstream.Backend) *route {
	r := &route{Route: compiled, answer: newAnswerSource(compiled.Spec.Prediction), confidence: newAnswerSource(compiled.Spec.Confidence)}
	control := backends[r.Arms[r.Plan.Control].Backend]
	for i := range r.Arms {
		arm := &r.Arms[i]
		t := p.newTarget(backends[arm.Backend], control, telemetry.Labels{Split: r.Spec.Name, Variant: arm.Name, Model: arm.Model})
		t.arm = arm
		if arm.Path != "" {
			t.path = []byte(arm.Path)
		}
		r.targets = append(r.targets, t)
		r.spread = r.spread || (arm.Live() && !t.backend.SharesState(control))
		if arm.Shadow > 0 && arm.IsEnabled() && !r.Stopped {
			r.shadows = append(r.shadows, i)
		}
	}
	if r.Otherwise != nil {
		r.otherwise = p.bind(r.Otherwise, backends)
	}
	return r
}

// newTarget trusts a backend with the client's credentials only where the
// client meant them to go: to a control that has none of its own.
func (p *Proxy) newTarget(b, control *upstream.Backend, labels telemetry.Labels) target {
	labels.Backend, labels.Protocol = b.Name, b.Spec.Protocol
	trusted := b.Spec.ForwardCredentials || (b.Origin == control.Origin && !control.HasKey && !b.HasKey)
	return target{backend: b, trusted: trusted, labels: labels, series: p.Telemetry.Series(labels)}
}

// answerSource is a parsed source within a response. The zero value reads nothing.
type answerSource struct {
	place split.Place
	name  string
	path  protocol.Path
}

func newAnswerSource(s split.Source) answerSource {
	place, name, _ := s.Parse() // fails only when there is none
	return answerSource{place, name, protocol.ParsePath(name)}
}
