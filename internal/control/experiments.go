package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

const (
	experimentPrefix = "exp_"
	// maxRunningExperiments bounds what one request is counted in.
	maxRunningExperiments = 20
)

func (c *Control) addExperiments() {
	c.experiments = newCollection(c, "experiments", func(e *experiment.Experiment) string { return e.SplitID })
	watcher := &experimentWatcher{c: c}
	c.add(feature{adjust: (*tx).adjustExperiments, decide: watcher.decide, shape: c.countExperiments})
}

func (c *Control) countExperiments(s *SplitState, in *routing.Input) {
	for _, e := range experimentsOf(c.experiments.of(s.ID), s.ID, experiment.Running) {
		in.Counting.Experiments = append(in.Counting.Experiments, e.ID)
	}
}

// experimentsOf picks a split's experiments of one status, by id.
func experimentsOf(all []*experiment.Experiment, splitID string, status experiment.Status) []*experiment.Experiment {
	own := slices.DeleteFunc(all, func(e *experiment.Experiment) bool { return e.SplitID != splitID || e.Status != status })
	slices.SortFunc(own, func(a, b *experiment.Experiment) int { return strings.Compare(a.ID, b.ID) })
	return own
}

// findExperiment returns the id of the experiment that ref means: an id, or a
// name that only one experiment has, or only one that has not ended.
func (c *Control) findExperiment(ref string) (string, error) {
	if _, ok := c.experiments.get(ref); ok {
		return ref, nil
	}
	var all, open []string
	for _, e := range c.experiments.all() {
		if e.Settings.Name != ref {
			continue
		}
		if all = append(all, e.ID); e.Ended.IsZero() {
			open = append(open, e.ID)
		}
	}
	switch {
	case len(all) == 0:
		return "", noExperiment(ref)
	case len(all) == 1:
		return all[0], nil
	case len(open) == 1:
		return open[0], nil
	}
	slices.Sort(all)
	return "", conflict("%d experiments are named %q: use an id, one of %s", len(all), ref, strings.Join(all, ", "))
}

func noExperiment(ref string) error { return notFound("there is no experiment %q", ref) }

// experiment returns the experiment that ref means. It must not be modified.
func (c *Control) experiment(ref string) (*experiment.Experiment, error) {
	id, err := c.findExperiment(ref)
	if err != nil {
		return nil, err
	}
	if e, ok := c.experiments.get(id); ok {
		return e, nil
	}
	return nil, noExperiment(ref)
}

// changeExperiment updates one experiment and returns it as it then is.
func (c *Control) changeExperiment(ctx context.Context, ref string, change func(*tx, *experiment.Experiment) error) (changed *experiment.Experiment, err error) {
	err = c.update(ctx, func(tx *tx) error {
		id, err := c.findExperiment(ref)
		if err != nil {
			return err
		}
		changed, _ = c.experiments.edit(tx, id)
		return change(tx, changed)
	})
	if state, ok := errors.AsType[experiment.StateError](err); ok {
		return nil, conflict("%s", state)
	}
	return changed, err
}

// CreateExperiment adds a draft to a split.
func (c *Control) CreateExperiment(ctx context.Context, splitRef string, spec split.ExperimentSpec) (*Experiment, error) {
	id := experimentPrefix + strings.ToLower(rand.Text()[:12])
	var created *experiment.Experiment
	err := c.update(ctx, func(tx *tx) error {
		s, err := tx.split(splitRef)
		if err != nil {
			return err
		}
		if created, err = experiment.New(id, s.ID, spec, &s.Spec, tx.now); err != nil {
			return err
		}
		c.experiments.put(tx, id, created)
		tx.event(s.ID, Event{Kind: "experiment_created", Message: "Created " + experimentTitle(created) + "."})
		return nil
	})
	return c.presentExperiment(ctx, created, err)
}

func experimentTitle(e *experiment.Experiment) string {
	return fmt.Sprintf("experiment %q (%s)", e.Settings.Name, e.ID)
}

// StartExperiment makes a draft count its split's predictions from now on.
func (c *Control) StartExperiment(ctx context.Context, ref string) (*Experiment, error) {
	e, err := c.changeExperiment(ctx, ref, (*tx).startExperiment)
	return c.presentExperiment(ctx, e, err)
}

func (tx *tx) startExperiment(e *experiment.Experiment) error {
	s, err := tx.experimentSplit(e)
	if err != nil {
		return err
	}
	running := experimentsOf(tx.c.experiments.within(tx), s.ID, experiment.Running)
	if e.Status == experiment.Draft && len(running) >= maxRunningExperiments {
		return conflict("split %q has %d running experiments, the most that it may: stop one first", s.Spec.Name, len(running))
	}
	if err := e.Start(&s.Spec, s.arms(), tx.now); err != nil {
		return err
	}
	tx.event(s.ID, Event{Kind: "experiment_started", Message: "Started " + experimentTitle(e) + ".", Details: details(e.Settings)})
	return nil
}

// experimentSplit returns an editable copy of an experiment's split, which must be running.
func (tx *tx) experimentSplit(e *experiment.Experiment) (*SplitState, error) {
	s, ok := tx.c.states.edit(tx, e.SplitID)
	switch {
	case !ok || s.Removed:
		return nil, conflict("the split of experiment %q was deleted", e.Settings.Name)
	case !s.running():
		return nil, conflict("split %q is %s, and must be running first", s.Spec.Name, s.Status)
	}
	return s, nil
}

// StopExperiment cancels a running experiment. Its figures stay readable.
func (c *Control) StopExperiment(ctx context.Context, ref string) (*Experiment, error) {
	e, err := c.changeExperiment(ctx, ref, func(tx *tx, e *experiment.Experiment) error {
		return tx.cancelExperiment(e, strings.TrimSpace("It was stopped. "+tx.caller.Reason))
	})
	return c.presentExperiment(ctx, e, err)
}

func (tx *tx) cancelExperiment(e *experiment.Experiment, reason string) error {
	if err := e.Cancel(reason, tx.now); err != nil {
		return err
	}
	tx.reportExperiment(e, nil, Event{Kind: "experiment_cancelled", Message: "Cancelled " + experimentTitle(e) + ".", Reason: reason})
	return nil
}

// ConcludeExperiment completes a running experiment with whatever its evidence shows.
func (c *Control) ConcludeExperiment(ctx context.Context, ref string) (*Experiment, error) {
	id, a, err := c.settledAnalysis(ctx, ref)
	if err != nil {
		return nil, err
	}
	e, err := c.changeExperiment(ctx, id, func(tx *tx, e *experiment.Experiment) error {
		return tx.concludeExperiment(e, a, "It was concluded on request.")
	})
	return c.presentExperiment(ctx, e, err)
}

// settledAnalysis includes every prediction that this replica has answered, since a decision follows.
func (c *Control) settledAnalysis(ctx context.Context, ref string) (id string, a *experiment.Analysis, err error) {
	c.Refresh(ctx)
	e, err := c.experiment(ref)
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout+leaseTTL) // the replica that counts may have just died
	defer cancel()
	if err := c.ledger.Sync(ctx); err != nil {
		return "", nil, err
	}
	analyses, err := c.analyseExperiments(ctx, time.Now(), e)
	if err != nil {
		return "", nil, err
	}
	return e.ID, analyses[0], nil
}

func (tx *tx) concludeExperiment(e *experiment.Experiment, a *experiment.Analysis, why string) error {
	if err := e.Conclude(a.Verdict, why, tx.now); err != nil {
		return err
	}
	outcome := "without a winner"
	if a.Winner != nil {
		outcome = "for " + *a.Winner
	}
	tx.reportExperiment(e, a, Event{
		Kind: "experiment_concluded", Message: fmt.Sprintf("Concluded %s %s.", experimentTitle(e), outcome), Reason: a.Reason,
	})
	return nil
}

// reportExperiment announces an experiment's end and keeps it as evidence. A cancelled
// one comes without an analysis, and is kept without figures if they cannot be read.
func (tx *tx) reportExperiment(e *experiment.Experiment, a *experiment.Analysis, event Event) {
	verdict := string(e.Status)
	if a != nil {
		verdict = string(a.Recommendation)
	} else {
		tx.c.readTogether(tx.ctx, []sheetRead{{e.Keys(tx.now), func(sheets []*tally.Sheet) { a = e.Analyse(sheets, tx.now) }}})
	}
	var cost *float64
	for i := 0; a != nil && i < len(a.Traffic); i++ {
		cost = addCosts(cost, a.Traffic[i].CostUSD)
	}
	s, _ := tx.c.states.edit(tx, e.SplitID)
	view := experimentView(e, s, a)
	event.Details, event.Announce = details(view), true
	tx.event(e.SplitID, event)
	tx.keep(Evidence{
		Kind: "experiment", ID: e.ID, Name: e.Settings.Name, Split: view.Split,
		Settings: details(e.Settings), Result: details(view), Verdict: verdict, CostUSD: cost,
	})
}

// DeleteExperiment forgets an experiment. Its split's predictions, and the evidence of an ended one, stay.
func (c *Control) DeleteExperiment(ctx context.Context, ref string) error {
	_, err := c.changeExperiment(ctx, ref, func(tx *tx, e *experiment.Experiment) error {
		c.experiments.remove(tx, e.ID)
		tx.forgetExperimentHistory(e.ID)
		tx.event(e.SplitID, Event{Kind: "experiment_deleted", Message: "Deleted " + experimentTitle(e) + "."})
		return nil
	})
	return err
}

// RollOutExperiment gives all of a split's traffic to its experiment's winner,
// pinned entities included. It concludes the experiment if that still runs.
func (c *Control) RollOutExperiment(ctx context.Context, ref string) (*Experiment, error) {
	id, a, err := c.settledAnalysis(ctx, ref)
	if err != nil {
		return nil, err
	}
	e, err := c.changeExperiment(ctx, id, func(tx *tx, e *experiment.Experiment) error {
		if a.Winner == nil {
			return conflict("experiment %q has no winner to roll out: %s", e.Settings.Name, a.Reason)
		}
		if err := tx.rollOutWinner(e, *a.Winner); err != nil || e.Status != experiment.Running {
			return err
		}
		return tx.concludeExperiment(e, a, "Its winner was rolled out.")
	})
	return c.presentExperiment(ctx, e, err)
}

func (tx *tx) rollOutWinner(e *experiment.Experiment, winner string) error {
	s, err := tx.experimentSplit(e)
	if err != nil {
		return err
	}
	at := s.Spec.Index(winner)
	switch {
	case at < 0 || !slices.Contains(e.Arms, s.arms()[at]):
		return conflict("variant %q has been changed or removed since it won", winner)
	case !s.Spec.Variants[at].Live():
		return conflict("variant %q is disabled or a shadow, so it cannot take traffic", winner)
	}
	s.setShares(allTo(at, len(s.Spec.Variants)))
	s.Spec.Rules = nil
	// A new salt voids every claim. Releasing only the losers' would leave the
	// winner's entities with their old odds, and bias the split's next experiment.
	s.Salt++
	e.RolledOut = tx.now
	tx.event(s.ID, Event{
		Kind: "experiment_rolled_out", Announce: true,
		Message: fmt.Sprintf("Rolled out %s, the winner of %s, to all traffic.", winner, experimentTitle(e)),
	})
	return nil
}
