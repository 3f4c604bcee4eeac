// Package routing matches a request to a split and chooses its variant. It does
// no I/O and takes its randomness as an argument, so that the live gateway,
// simulations and tests run the same code.
package routing

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

// explorationFloor is the least probability of any variant under LinUCB.
const explorationFloor = 0.01

// Input is a split as it should be routed now.
type Input struct {
	ID      string
	Salt    uint64
	Spec    *split.Spec
	Stopped bool
	// Shares go by variant, and nil means the spec's own. A variant that is not
	// live gets nothing, whatever its share.
	Shares []float64
	// Best returns the variant that LinUCB prefers in a context. When it is nil
	// or returns a negative index, Shares decide.
	Best func(x []float64, random uint64) int
	// Released names the variants whose pinned entities are assigned anew.
	Released []string
	Counting split.Counting
	// Purse pays for each request. One that it cannot pay for goes to Otherwise.
	Purse     split.Purse
	Otherwise *Route
}

// Route is a compiled split. It is immutable.
type Route struct {
	Input
	Plan *split.Plan
	Arms []Arm
	// Claims is set when assignments are stored. A canary's need not be: its
	// entities keep their order as the share grows.
	Claims bool
	// Odds are those of a request that no rule or context decides.
	Odds *split.Odds

	strategy split.Strategy
	entity   []source
	context  []source
	rules    []rule
	shares   lottery
	favoured []lottery // by LinUCB's best variant
	certain  []*split.Odds
}

// Arm is a compiled variant.
type Arm struct {
	*split.Variant
	Rewriter *protocol.Rewriter
	Schema   *protocol.Schema // nil if answers are not validated
	// Holds reports whether a claim on a variant outranks a new draw of this one.
	Holds func(variant string) bool
}

// Compile prepares a valid split for routing.
func Compile(in Input, c *split.Catalog) (*Route, error) {
	spec := in.Spec
	r := &Route{Input: in, strategy: spec.EffectiveStrategy()}
	r.Claims = spec.Sticky && !in.Stopped && r.strategy != split.ByCanary
	r.Plan = &split.Plan{SplitID: in.ID, Split: spec.Name, Control: spec.Control(), Counting: in.Counting}
	if err := r.compile(c); err != nil {
		return nil, fmt.Errorf("split %q: %w", spec.Name, err)
	}
	r.setOdds()
	return r, nil
}

func (r *Route) compile(c *split.Catalog) error {
	rewriters, err := protocol.NewRewriters(r.Spec, c)
	if err != nil {
		return err
	}
	for i := range r.Spec.Variants {
		v := &r.Spec.Variants[i]
		arm, err := r.compileArm(v, c)
		if err != nil {
			return fmt.Errorf("variant %q: %w", v.Name, err)
		}
		arm.Rewriter = rewriters[i]
		r.Arms = append(r.Arms, arm)
		r.Plan.Arms = append(r.Plan.Arms, split.Arm{Name: v.Name, Revision: v.Revision(c)})
	}
	if r.entity, err = parseSources(r.Spec.EntitySources()); err != nil {
		return err
	}
	switch {
	case r.strategy == split.ByBandit && r.Spec.Bandit != nil:
		r.context, err = parseSources(r.Spec.Bandit.ContextFeatures)
	case r.strategy == split.ByRules:
		r.rules, err = compileRules(r.Spec)
	}
	return err
}

func (r *Route) compileArm(v *split.Variant, c *split.Catalog) (arm Arm, err error) {
	arm.Variant = v
	if c.Backends[v.Backend] == nil {
		return arm, fmt.Errorf("no backend %q", v.Backend)
	}
	arm.Schema, err = protocol.SchemaOf(r.Spec, v, c)
	arm.Holds = func(variant string) bool {
		return variant == v.Name || r.keeps(variant)
	}
	return arm, err
}

// keeps reports whether the entities pinned to a variant stay there.
func (r *Route) keeps(variant string) bool {
	i := r.Spec.Index(variant)
	return i >= 0 && r.Arms[i].Live() && !slices.Contains(r.Released, variant)
}

func (r *Route) setOdds() {
	names, seeds := make([]string, len(r.Arms)), make([]uint64, len(r.Arms))
	live := 0
	for i, arm := range r.Arms {
		names[i], seeds[i] = arm.Name, xxhash.Sum64String(arm.Name)
		if arm.Live() {
			live++
		}
	}
	weigh := func(weight func(arm int) float64) lottery {
		weights := make([]float64, len(r.Arms))
		for i, arm := range r.Arms {
			if arm.Live() {
				weights[i] = weight(i)
			}
		}
		return newLottery(names, seeds, weights, r.Plan.Control)
	}
	shares := r.Shares
	if len(shares) != len(r.Arms) {
		shares = r.Spec.Shares()
	}
	r.shares = weigh(func(i int) float64 { return shares[i] })
	r.Odds = r.shares.odds

	floor := min(explorationFloor, 1/float64(live))
	for chosen := range r.Arms {
		if r.Best != nil {
			r.favoured = append(r.favoured, weigh(func(i int) float64 {
				if i == chosen {
					return 1 - floor*float64(live-1)
				}
				return floor
			}))
		}
		r.certain = append(r.certain, &split.Odds{Variants: names[chosen : chosen+1], P: []float64{1}})
	}
}
