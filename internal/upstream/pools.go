package upstream

import (
	"fmt"
	"os"
	"sync"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Pools keeps backends' connections across reloads.
type Pools struct {
	mu    sync.Mutex
	pools map[poolKey]*pool
}

// Backends at one address get a pool each, so that one cannot starve another.
type poolKey struct {
	backend string
	at      endpoint
}

// NewPools returns an empty set of pools.
func NewPools() *Pools { return &Pools{} }

// Update prepares the given backends. Those of earlier calls stay usable, and
// the idle connections of any pool close by themselves.
func (p *Pools) Update(specs map[string]*split.Backend) (map[string]*Backend, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	backends := make(map[string]*Backend, len(specs))
	pools := make(map[poolKey]*pool, len(specs))
	for name, spec := range specs {
		b, key, err := p.prepare(name, spec)
		if err != nil {
			return nil, fmt.Errorf("backend %q: %w", name, err)
		}
		backends[name], pools[key] = b, b.pool
	}
	p.pools = pools
	return backends, nil
}

func (p *Pools) prepare(name string, spec *split.Backend) (*Backend, poolKey, error) {
	b, at, err := newBackend(name, spec)
	if err != nil {
		return nil, poolKey{}, err
	}
	if spec.CAFile != "" {
		pem, err := os.ReadFile(spec.CAFile)
		if err != nil {
			return nil, poolKey{}, err
		}
		at.authorities = string(pem)
	}
	key := poolKey{name, at}
	if b.pool = p.pools[key]; b.pool == nil {
		d, err := newDialer(at)
		if err != nil {
			return nil, key, err
		}
		b.pool = &pool{dialer: d}
	}
	return b, key, nil
}
