package split

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// validateVariants returns problems with paths from the list of variants.
func (s *Spec) validateVariants(c *Catalog) Problems {
	var ps Problems
	control := s.Control()
	seen := map[string]bool{}
	for i := range s.Variants {
		v := &s.Variants[i]
		own := v.validate(c)
		if seen[v.Name] && v.Name != "" {
			own.Addf("name", "duplicate name %q: another variant of this split has it", v.Name)
		}
		seen[v.Name] = true
		switch {
		case i != control && v.Control:
			own.Addf("control", "only one variant can be the control, and %q already is", s.Variants[control].Name)
		case i == control && !v.IsEnabled():
			own.Addf("enabled", "the control cannot be disabled: make another variant the control first")
		case i == control && v.Shadow != 0:
			own.Addf("shadow", "the control answers clients, so it cannot be a shadow")
		}
		ps.Nest(own, strconv.Itoa(i))
	}
	ps.Nest(s.validateWeights())
	return ps
}

func (v *Variant) validate(c *Catalog) Problems {
	var ps Problems
	ps.Check(CheckName(v.Name), "name")
	ps.Check(c.CheckBackend(v.Backend), "backend")
	ps.Check(checkURLPath(v.Path), "path")
	ps.Check(checkLabel(v.Model), "model")
	ps.Check(c.checkTemplate(v.Template), "template")
	ps.Check(v.Answer.checkInResponse(), "answer")
	if !(v.Shadow >= 0 && v.Shadow <= 1) {
		ps.Addf("shadow", "must be a share from 0 to 1, such as 0.1")
	}
	if _, twice := v.Set["model"]; twice && v.Model != "" {
		ps.Check(errors.New("the variant's model already sets this"), "set", "model")
	}
	for i, key := range v.Unset {
		if _, set := v.Set[key]; set || key == "model" && v.Model != "" {
			ps.Check(fmt.Errorf("%q is both set and unset", key), "unset", strconv.Itoa(i))
		}
	}
	return ps
}

// validateLive finds what keeps a variant from real traffic, though it could be compared offline.
func (s *Spec) validateLive(v *Variant, c *Catalog) Problems {
	backend, control := c.Backends[v.Backend], c.Backends[s.Variants[s.Control()].Backend]
	if backend == nil || control == nil || !v.IsEnabled() {
		return nil
	}
	var ps Problems
	if own, other := cmp.Or(backend.Protocol, HTTP), cmp.Or(control.Protocol, HTTP); own != other {
		ps.Addf("backend", "%q speaks %s but the control's backend speaks %s, and requests are not translated: "+
			"give both one protocol, using the provider's OpenAI-compatible URL", v.Backend, own, other)
	}
	if v.Shadow > 0 && backend.Protocol.IsLLM() {
		ps.Check(c.checkPrice(v.Backend, cmp.Or(v.Model, s.Match.Model)), "shadow")
	}
	return ps
}

func (s *Spec) validateWeights() Problems {
	var ps Problems
	var all, enabled []float64
	unweighted := -1
	for i := range s.Variants {
		switch v := &s.Variants[i]; {
		case v.Weight == nil:
			if v.Live() && unweighted < 0 {
				unweighted = i
			}
		case !(*v.Weight >= 0 && *v.Weight <= 1e15):
			ps.Check(errors.New("must be a number from 0 to 1e15"), strconv.Itoa(i), "weight")
		case v.Shadow > 0:
			if *v.Weight > 0 {
				ps.Check(errors.New("a shadow gets no live traffic, so it takes no weight"), strconv.Itoa(i), "weight")
			}
		default:
			all = append(all, *v.Weight)
			if v.IsEnabled() {
				enabled = append(enabled, *v.Weight)
			}
		}
	}
	switch {
	case len(ps) > 0 || len(all) == 0:
	case unweighted >= 0:
		ps.Check(errors.New("has no weight while other variants do: give all a weight, or none"), strconv.Itoa(unweighted))
	case checkWeightSum(enabled) != nil:
		ps.Check(checkWeightSum(all))
	}
	return ps
}

// checkWeightSum refuses weights that look like shares but leave traffic unaccounted for.
func checkWeightSum(weights []float64) error {
	sum, largest := 0.0, 0.0
	for _, w := range weights {
		sum, largest = sum+w, max(largest, w)
	}
	rounding := min(0.005*float64(len(weights)), 0.05) // each may be rounded to two places
	switch {
	case sum == 0:
		return errors.New("every weight is 0, so no variant would get traffic")
	case largest < 1 && math.Abs(sum-1) > rounding+1e-9:
		return fmt.Errorf("the weights look like shares but add up to %.4g, not 1: mend them, or write whole numbers such as 90 and 10", sum)
	}
	return nil
}
