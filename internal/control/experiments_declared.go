package control

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/split"
)

// adjustExperiments keeps a split's experiments in step with its definition.
func (tx *tx) adjustExperiments(before, after *SplitState) {
	all := func() []*experiment.Experiment { return tx.c.experiments.within(tx) }
	for _, e := range slices.Concat(experimentsOf(all(), after.ID, experiment.Running), experimentsOf(all(), after.ID, experiment.Draft)) {
		tx.reviewExperiment(e, after)
	}
	if after.Removed {
		return
	}
	for _, spec := range after.Spec.Experiments {
		if before == nil || before.Removed || declarationOf(&before.Spec, spec) == nil {
			tx.declareExperiment(after, spec)
		}
	}
	for _, e := range experimentsOf(all(), after.ID, experiment.Draft) {
		if e.Declared {
			e, _ = tx.c.experiments.edit(tx, e.ID)
			_ = tx.startExperiment(e) // else it stays a draft until a later change lets it start
		}
	}
}

// declarationOf returns the split's declaration of the same test as spec, or nil.
// The hypothesis is only words, and may differ.
func declarationOf(s *split.Spec, spec split.ExperimentSpec) *split.ExperimentSpec {
	for i, declared := range s.Experiments {
		if spec.Hypothesis = declared.Hypothesis; sameJSON(spec, declared) {
			return &s.Experiments[i]
		}
	}
	return nil
}

// reviewExperiment ends a draft or running experiment that no longer fits its split.
func (tx *tx) reviewExperiment(e *experiment.Experiment, s *SplitState) {
	e, _ = tx.c.experiments.edit(tx, e.ID)
	declared := declarationOf(&s.Spec, e.Spec)
	if e.Declared && declared != nil {
		e.Spec.Hypothesis, e.Settings.Hypothesis = declared.Hypothesis, declared.Hypothesis
	}
	var reason string
	switch {
	case s.Removed:
		reason = "Its split was deleted."
	case e.Declared && declared == nil:
		reason = "Its declaration was changed or removed."
	case e.Status == experiment.Running:
		reason = e.Outdated(&s.Spec, s.arms())
	}
	if reason != "" && e.Status == experiment.Draft {
		tx.c.experiments.remove(tx, e.ID)
	} else if reason != "" {
		_ = tx.cancelExperiment(e, reason) // it is running
	}
}

// declareExperiment adds a draft under an id that follows from its name, so that
// a file read into an emptied store names the experiment that replicas still hold.
func (tx *tx) declareExperiment(s *SplitState, spec split.ExperimentSpec) {
	for use := 1; ; use++ {
		id := fmt.Sprintf("%s%012x", experimentPrefix, xxhash.Sum64(fmt.Appendf(nil, "%s %d %s", s.ID, use, spec.Name))>>16)
		if _, taken := tx.c.experiments.document(id); taken {
			continue
		}
		e, err := experiment.New(id, s.ID, spec, &s.Spec, tx.now)
		if err != nil {
			tx.c.log.Warn("a declared experiment does not fit its split", "split", s.Spec.Name, "experiment", spec.Name, "error", err)
			return
		}
		e.Declared = true
		tx.c.experiments.put(tx, id, e)
		return
	}
}
