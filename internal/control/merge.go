package control

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// merge applies to s what changed from the last published file to next, so that
// a change made through the API holds until the file changes that same field.
// It returns a sentence for the split's events.
func (tx *tx) merge(s *SplitState, next *split.Spec) string {
	base, current := s.File, s.Spec
	changed := mergeFields(&s.Spec, base, next)
	s.Spec.Variants = mergeVariants(current.Variants, base, clone(next))
	if !sameJSON(weighting(base), weighting(next)) {
		// Weights mean something only beside each other, so they are one field.
		s.Spec.Strategy = next.Strategy
		for i := range s.Spec.Variants {
			s.Spec.Variants[i].Weight = next.Variants[i].Weight
		}
	}
	message := "The file changed " + strings.Join(changed, ", ") + "."
	if tx.validate(s) == nil {
		return message
	}
	// A disabled variant may be disabled for good reason, so that is given up last.
	s.Spec = *clone(next)
	for i := range s.Spec.Variants {
		if at := current.Index(s.Spec.Variants[i].Name); at >= 0 && !current.Variants[at].IsEnabled() && i != next.Control() {
			s.Spec.Variants[i].Enabled = new(false)
		}
	}
	if tx.validate(s) != nil {
		s.Spec = *next
	}
	return message + " Changes made through the API no longer fitted, and were dropped."
}

// mergeFields copies into current each field that differs between base and
// next, and returns their JSON names.
func mergeFields[T any](current, base, next *T) (changed []string) {
	into, from, to := reflect.ValueOf(current).Elem(), reflect.ValueOf(base).Elem(), reflect.ValueOf(next).Elem()
	for i := range into.NumField() {
		if !reflect.DeepEqual(from.Field(i).Interface(), to.Field(i).Interface()) {
			into.Field(i).Set(to.Field(i))
			name, _, _ := strings.Cut(into.Type().Field(i).Tag.Get("json"), ",")
			changed = append(changed, name)
		}
	}
	return changed
}

// mergeVariants returns next's variants, each merged with its namesake.
func mergeVariants(current []split.Variant, base, next *split.Spec) []split.Variant {
	merged := slices.Clone(next.Variants)
	for i := range merged {
		now := slices.IndexFunc(current, func(v split.Variant) bool { return v.Name == merged[i].Name })
		was := base.Index(merged[i].Name)
		if now < 0 || was < 0 {
			continue
		}
		merged[i] = current[now]
		mergeFields(&merged[i], &base.Variants[was], &next.Variants[i])
		merged[i].Set = mergeKeys(current[now].Set, base.Variants[was].Set, next.Variants[i].Set)
	}
	return merged
}

func mergeKeys(current, base, next map[string]json.RawMessage) map[string]json.RawMessage {
	merged := map[string]json.RawMessage{}
	maps.Copy(merged, current)
	maps.DeleteFunc(merged, func(key string, _ json.RawMessage) bool { return base[key] != nil && next[key] == nil })
	for key, value := range next {
		if !slices.Equal(value, base[key]) {
			merged[key] = value
		}
	}
	return merged
}

// weighting is all that decides how a split divides its traffic by weight.
func weighting(spec *split.Spec) map[string]*float64 {
	weights := map[string]*float64{"strategy " + string(spec.EffectiveStrategy()): nil}
	for i := range spec.Variants {
		if v := &spec.Variants[i]; v.Shadow == 0 {
			weights["variant "+v.Name] = v.Weight
		}
	}
	return weights
}

// revise gives a new revision to each variant that tx has changed, and says so.
// The others keep theirs, since this replica's file may be behind the fleet's.
func (tx *tx) revise(before, after *SplitState) {
	catalog := tx.c.settings().Catalog
	revisions := make(map[string]string, len(after.Spec.Variants))
	for i := range after.Spec.Variants {
		v := &after.Spec.Variants[i]
		revisions[v.Name] = v.Revision(catalog)
		if before == nil || before.Spec.Index(v.Name) < 0 {
			continue
		}
		if before.Spec.Variants[before.Spec.Index(v.Name)].Revision(catalog) == revisions[v.Name] {
			revisions[v.Name] = after.Revisions[v.Name]
		}
		if revisions[v.Name] != before.Revisions[v.Name] {
			tx.event(after.ID, Event{Kind: "revised", Message: fmt.Sprintf(
				"Variant %s does something else now, and starts revision %s.", v.Name, revisions[v.Name])})
		}
	}
	after.Revisions = revisions
}
