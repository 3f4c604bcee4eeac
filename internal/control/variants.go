package control

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// VariantPatch changes how much traffic a variant gets.
type VariantPatch struct {
	Weight  *float64 `json:"weight,omitempty" minimum:"0" maximum:"1" doc:"The variant's share. The other enabled variants are rescaled to fill the rest."`
	Enabled *bool    `json:"enabled,omitempty" doc:"A disabled variant gets nothing, pinned entities included."`
}

// PatchVariant enables, disables or weights a variant.
func (c *Control) PatchVariant(ctx context.Context, ref, variant string, patch VariantPatch) (*Split, error) {
	if patch.Weight == nil && patch.Enabled == nil {
		return nil, invalid("weight", "give weight, enabled or both")
	}
	return c.changeSplit(ctx, ref, func(tx *tx, s *SplitState) error {
		at := s.Spec.Index(variant)
		if at < 0 {
			return notFound("split %q has no variant %q: it has %s", s.Spec.Name, variant, strings.Join(sortedVariants(&s.Spec), ", "))
		}
		if patch.Enabled != nil {
			if err := tx.setEnabled(s, at, *patch.Enabled); err != nil {
				return err
			}
		}
		if patch.Weight != nil {
			return tx.setWeight(s, at, *patch.Weight)
		}
		return nil
	})
}

func (tx *tx) setEnabled(s *SplitState, at int, enabled bool) error {
	v := &s.Spec.Variants[at]
	if v.IsEnabled() == enabled {
		return nil
	}
	v.Enabled = &enabled
	if enabled {
		tx.event(s.ID, Event{Kind: "variant_enabled", Message: fmt.Sprintf("Enabled %s.", v.Name)})
		return tx.validate(s)
	}
	if at == s.Spec.Control() {
		return conflict("%q is the control, which stays enabled", v.Name)
	}
	remaining := 0
	for i := range s.Spec.Variants {
		if s.Spec.Variants[i].IsEnabled() {
			remaining++
		}
	}
	if remaining < 2 && v.Shadow == 0 {
		return conflict("at least two variants stay enabled: to send everything to the control, stop the split")
	}
	tx.event(s.ID, Event{Kind: "variant_disabled", Message: fmt.Sprintf("Disabled %s.", v.Name)})
	return nil
}

func (tx *tx) setWeight(s *SplitState, at int, share float64) error {
	v := &s.Spec.Variants[at]
	switch strategy := s.Spec.EffectiveStrategy(); {
	case strategy != split.Weighted && strategy != split.Uniform:
		return conflict("split %q has the strategy %s, which uses no weights", s.Spec.Name, strategy)
	case v.Shadow > 0:
		return conflict("%q is a shadow, which gets no live traffic", v.Name)
	case !v.IsEnabled():
		return conflict("%q is disabled: enable it to give it a weight", v.Name)
	}
	weights, ok := rescale(&s.Spec, at, share)
	if !ok {
		return conflict("%q is the only variant that can take traffic, so its weight is 1", v.Name)
	}
	before := s.Spec.Shares()[at]
	s.setShares(weights)
	if round(before) != weights[at] {
		tx.event(s.ID, Event{Kind: "weight_changed", Message: fmt.Sprintf(
			"The share of %s went from %.4g%% to %.4g%%.", v.Name, 100*before, 100*share)})
	}
	return nil
}

// rescale returns weights that give one variant this share, and the other live
// ones the rest in their old proportions, or equally if they had nothing. A
// disabled variant keeps its proportion to them, for the day it comes back.
func rescale(spec *split.Spec, at int, share float64) (weights []float64, ok bool) {
	weights = make([]float64, len(spec.Variants))
	total, others := 0.0, 0.0
	for i := range spec.Variants {
		v := &spec.Variants[i]
		weights[i] = 1
		if v.Weight != nil && spec.EffectiveStrategy() == split.Weighted {
			weights[i] = *v.Weight
		}
		if i != at && v.Live() {
			total += weights[i]
			others++
		}
	}
	for i := range weights {
		switch {
		case total > 0:
			weights[i] = round((1 - share) * weights[i] / total)
		case others > 0:
			weights[i] = round((1 - share) / others)
		}
	}
	weights[at] = round(share)
	return weights, others > 0 || share == 1
}

// round hides the noise of binary fractions, so that 1 - 0.9 reads 0.1.
func round(share float64) float64 { return math.Round(share*1e12) / 1e12 }
