package telemetry

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/turnout-gateway/turnout/internal/split"
)

// linger keeps the series of a removed variant long enough for its last counts to be collected.
const linger = 5 * time.Minute

// Series counts the requests of one variant. Keep it for as long as the variant
// gets traffic: some minutes after the last reference goes, it is no longer exported.
type Series struct {
	counts   *counts
	registry *registry
}

// counts is what a Series has seen. It outlives the Series.
type counts struct {
	labels  Labels
	started time.Time
	handle  weak.Pointer[Series] // guarded by the registry

	// durations grows by copying, under mu, when a request ends in a new way.
	durations atomic.Pointer[[]*durations]
	mu        sync.Mutex

	firstToken, input, output histogram
	cached, nanoUSD           atomic.Int64
	fallbacks                 atomic.Uint64
}

// durations are those of the requests that ended alike.
type durations struct {
	ending ending
	histogram
}

// Series returns the series with these labels. It is not for the request path.
func (t *Telemetry) Series(l Labels) *Series {
	l.Protocol = cmp.Or(l.Protocol, split.HTTP)
	return t.series.get(l)
}

// Observe counts a finished request on the series of its assigned variant. After
// a fallback, the tokens go to the variant that answered.
func (s *Series) Observe(p *split.Prediction) {
	c := s.counts
	c.endedAs(endingOf(p)).addDuration(p.Latency)
	if p.FellBack() {
		c.fallbacks.Add(1)
		if c = s.registry.variant(c.labels.Split, p.Plan.Arms[p.ServedBy].Name); c == nil {
			return
		}
	} else if p.FirstToken > 0 {
		c.firstToken.addDuration(p.FirstToken)
	}
	if p.Usage.Known {
		c.input.add(tokenScale, p.Usage.Input)
		c.output.add(tokenScale, p.Usage.Output)
		if p.Usage.Cached > 0 {
			c.cached.Add(p.Usage.Cached)
		}
	}
	if p.Cost > 0 {
		c.nanoUSD.Add(int64(p.Cost*1e9 + 0.5))
	}
}

func (c *counts) endedAs(e ending) *durations {
	if d := c.find(e); d != nil {
		return d
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.find(e)
	if d == nil {
		d = &durations{ending: e}
		c.durations.Store(new(append(slices.Clone(*c.durations.Load()), d)))
	}
	return d
}

func (c *counts) find(e ending) *durations {
	for _, d := range *c.durations.Load() {
		if d.ending == e {
			return d
		}
	}
	return nil
}

// Refused counts an answer that the gateway gave itself. The code is one of its fixed error codes.
func (t *Telemetry) Refused(code string) {
	n, ok := t.refusals.Load(code)
	if !ok {
		n, _ = t.refusals.LoadOrStore(code, new(atomic.Uint64))
	}
	n.(*atomic.Uint64).Add(1)
}

type variantName struct{ split, variant string }

// registry holds the counts of every series in use, or in use until lately.
type registry struct {
	mu       sync.RWMutex
	byLabels map[Labels]*counts
	latest   map[variantName]*counts
	linger   time.Duration
}

func newRegistry() registry {
	return registry{byLabels: map[Labels]*counts{}, latest: map[variantName]*counts{}, linger: linger}
}

func (r *registry) get(l Labels) *Series {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.byLabels[l]
	if c == nil {
		c = &counts{labels: l, started: time.Now()}
		c.durations.Store(new([]*durations))
		r.byLabels[l] = c
	}
	r.latest[variantName{l.Split, l.Variant}] = c
	s := c.handle.Value()
	if s == nil {
		// The collector knows when the last table and the last stream have let go.
		s = &Series{counts: c, registry: r}
		handle := weak.Make(s)
		c.handle = handle
		runtime.AddCleanup(s, func(c *counts) { time.AfterFunc(r.linger, func() { r.forget(c, handle) }) }, c)
	}
	return s
}

// forget drops c, unless it has been given a newer handle.
func (r *registry) forget(c *counts, handle weak.Pointer[Series]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.handle != handle {
		return
	}
	delete(r.byLabels, c.labels)
	if name := (variantName{c.labels.Split, c.labels.Variant}); r.latest[name] == c {
		delete(r.latest, name)
	}
}

func (r *registry) variant(split, variant string) *counts {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.latest[variantName{split, variant}]
}

func (r *registry) all() []*counts {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.byLabels))
}
