package control

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/turnout-gateway/turnout/internal/proxy"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
)

// publisher turns the state into routing tables, compiling only what changed.
type publisher struct {
	table      atomic.Pointer[table]
	publishing sync.Mutex

	mu    sync.Mutex
	stale map[string]bool // by split id
	// preview holds, by id, the splits as they will be once the store has taken
	// this replica's file.
	preview map[string]*SplitState
}

// table is one published state of this replica. It is immutable.
type table struct {
	settings     *settings
	splits       []*SplitState // in the order of matching
	byID, byName map[string]*SplitState
	servings     map[string]*serving // by id, for deployed splits
}

// serving is how this replica routes a split.
type serving struct {
	input routing.Input
	route *routing.Route // nil if the split cannot be served here
	// problem says why this replica does not serve the split as defined.
	problem string
}

// served returns how a split is routed now, or nil if it is not deployed.
func (c *Control) served(id string) *serving { return c.publisher.table.Load().servings[id] }

// reshape has a split compiled again at the next publication.
func (c *Control) reshape(id string) {
	p := &c.publisher
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stale == nil {
		p.stale = map[string]bool{}
	}
	p.stale[id] = true
}

func (c *Control) showPreview(preview map[string]*SplitState) {
	p := &c.publisher
	p.mu.Lock()
	old := p.preview
	p.preview = preview
	p.mu.Unlock()
	for _, states := range []map[string]*SplitState{old, preview} {
		for id := range states {
			c.reshape(id)
		}
	}
}

// publish hands the proxy a new table if anything has changed.
func (c *Control) publish() {
	p := &c.publisher
	p.publishing.Lock()
	defer p.publishing.Unlock()
	p.mu.Lock()
	stale, preview := p.stale, p.preview
	p.stale = nil
	p.mu.Unlock()

	old, settings := p.table.Load(), c.settings()
	if len(stale) == 0 && old.settings == settings {
		return
	}
	next := newTable(settings, c.states.all(), preview)
	var routes []*routing.Route
	regained := false
	for _, s := range next.splits {
		if !s.deployed() {
			continue
		}
		served := old.servings[s.ID]
		if served == nil || stale[s.ID] || old.settings != settings {
			served = c.compile(s, settings.Catalog, served)
			regained = regained || served.regains(old.servings[s.ID])
		}
		next.servings[s.ID] = served
		if served.route != nil {
			routes = append(routes, served.route)
		}
	}
	if regained {
		c.proxy.Sticky.Recheck()
	}
	c.proxy.Publish(settings.proxyTable(routes))
	p.table.Store(next)
}

func (s *settings) proxyTable(routes []*routing.Route) proxy.Table {
	file := s.File
	t := proxy.Table{
		Routes: routes, Backends: s.Upstreams, DefaultBackend: file.DefaultBackend,
		ClientKeys: file.ClientKeys, AllowedOrigins: file.AllowedOrigins, AllowedHosts: file.AllowedHosts,
		MaxBody: int64(file.Limits.MaxBody), MaxHeld: int64(file.Limits.MaxHeld),
	}
	for _, token := range file.Admin.Tokens {
		t.AdminTokens = append(t.AdminTokens, token.Token)
	}
	return t
}

// regains reports whether a variant keeps its pinned entities again. Another
// replica may have moved some meanwhile, so cached claims on it are in doubt.
func (s *serving) regains(before *serving) bool {
	return before != nil && s.input.Spec.Sticky && slices.ContainsFunc(s.input.Spec.Variants, func(v split.Variant) bool {
		return s.holds(v.Name) && !before.holds(v.Name)
	})
}

func (s *serving) holds(variant string) bool {
	at := s.input.Spec.Index(variant)
	return at >= 0 && s.input.Spec.Variants[at].Live() && !slices.Contains(s.input.Released, variant)
}

func newTable(settings *settings, states []*SplitState, preview map[string]*SplitState) *table {
	t := &table{
		settings: settings,
		byID:     make(map[string]*SplitState, len(states)),
		byName:   make(map[string]*SplitState, len(states)),
		servings: make(map[string]*serving, len(states)),
	}
	for _, s := range states {
		t.byID[s.ID] = s
	}
	maps.Copy(t.byID, preview)
	maps.DeleteFunc(t.byID, func(_ string, s *SplitState) bool { return s.Removed })
	t.splits = slices.SortedFunc(maps.Values(t.byID), matchOrder)
	for _, s := range t.splits {
		t.byName[s.Spec.Name] = s
	}
	return t
}

// compile makes a split's route. A split may come from a replica with another
// file, and name a backend or template that this one lacks. Its control then
// answers, and failing that it is left out.
func (c *Control) compile(s *SplitState, catalog *split.Catalog, previous *serving) *serving {
	served := &serving{input: c.shape(s)}
	var err error
	if err = missingFrom(catalog, served.input.Spec); err == nil {
		if served.route, err = routing.Compile(served.input, catalog); err == nil {
			return served
		}
	}
	served.input = routing.Input{ID: s.ID, Salt: s.Salt, Spec: controlOnly(&s.Spec), Stopped: true}
	served.problem = fmt.Sprintf("this replica cannot serve the split: %v", err)
	if missingFrom(catalog, served.input.Spec) == nil {
		if route, failure := routing.Compile(served.input, catalog); failure == nil {
			served.route = route
			served.problem = fmt.Sprintf("this replica sends everything to the control: %v", err)
		}
	}
	if previous == nil || previous.problem != served.problem {
		c.log.Warn(served.problem, "split", s.Spec.Name)
	}
	return served
}

func (c *Control) shape(s *SplitState) routing.Input {
	in := routing.Input{ID: s.ID, Salt: s.Salt, Spec: &s.Spec, Stopped: s.Status == SplitStopped}
	in.Counting.ZeroAfter = s.Spec.ZeroAfter()
	for _, f := range c.features {
		if f.shape != nil {
			f.shape(s, &in)
		}
	}
	// Without the store a rollback could not be heard. Only a promoted
	// candidate, which may be all that is left running, keeps its traffic.
	if in.Spec.EffectiveStrategy() == split.ByCanary && c.Degraded() {
		control := in.Spec.Control()
		if _, stored := c.states.get(s.ID); !stored || in.Shares == nil || in.Shares[control] > 0 {
			in.Shares, in.Counting.Stage = allTo(control, len(in.Spec.Variants)), ""
		}
	}
	return in
}

// allTo returns the shares that give everything to one of n variants.
func allTo(variant, n int) []float64 {
	shares := make([]float64, n)
	shares[variant] = 1
	return shares
}

func controlOnly(spec *split.Spec) *split.Spec {
	return &split.Spec{
		Name: spec.Name, Match: spec.Match, Entity: spec.Entity,
		Variants: []split.Variant{spec.Variants[spec.Control()]},
	}
}

// missingFrom names the first backend or template of spec that catalog lacks.
func missingFrom(catalog *split.Catalog, spec *split.Spec) error {
	for i := range spec.Variants {
		v := &spec.Variants[i]
		if catalog.Backends[v.Backend] == nil {
			return fmt.Errorf("variant %q needs backend %q, which the file lacks", v.Name, v.Backend)
		}
		if v.Template != "" && catalog.Template(v.Template) == nil {
			return fmt.Errorf("variant %q needs template %q, which the file lacks", v.Name, v.Template)
		}
	}
	return nil
}
