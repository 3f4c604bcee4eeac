package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
)

// reachTimeout bounds a deploy's look at its backends.
const reachTimeout = 15 * time.Second

// CreateSplit registers a split. It takes no traffic until it is deployed.
func (c *Control) CreateSplit(ctx context.Context, spec *split.Spec) (*Split, error) {
	if problems := config.CheckSplit(spec, c.settings().Catalog); len(problems) > 0 {
		return nil, problems
	}
	var created *SplitState
	err := c.update(ctx, func(tx *tx) error {
		if err := tx.checkNameFree(spec.Name); err != nil {
			return err
		}
		created = tx.newSplit(*clone(spec), SplitRegistered)
		tx.event(created.ID, Event{Kind: "created", Message: "Registered."})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.present(ctx, created), nil
}

func (tx *tx) checkNameFree(name string) error {
	_, isID := tx.c.states.get(name)
	if isID || named(tx.c.states.within(tx), name) != nil {
		return conflict("the name %q is taken by another split", name)
	}
	return nil
}

// validate checks a split that has been edited. Its weights are left out: the
// rules for written ones catch typing mistakes, and computed ones need not meet them.
func (tx *tx) validate(s *SplitState) error {
	spec := clone(&s.Spec)
	for i := range spec.Variants {
		spec.Variants[i].Weight = nil
	}
	if problems := config.CheckSplit(spec, tx.c.settings().Catalog); len(problems) > 0 {
		return problems
	}
	return nil
}

// SplitPatch changes how a split is labelled. What it leaves out stays as it is.
type SplitPatch struct {
	Name        *string   `json:"name,omitempty" doc:"The split keeps its id, history and assignments."`
	Description *string   `json:"description,omitempty"`
	Tags        *[]string `json:"tags,omitempty"`
	Workspace   *string   `json:"workspace,omitempty"`
}

// PatchSplit changes a split's name, description, tags or workspace.
func (c *Control) PatchSplit(ctx context.Context, ref string, patch SplitPatch) (*Split, error) {
	return c.changeSplit(ctx, ref, func(tx *tx, s *SplitState) error {
		before := s.Spec
		if patch.Name != nil && *patch.Name != before.Name {
			if err := tx.checkNameFree(*patch.Name); err != nil {
				return err
			}
		}
		assign(&s.Spec.Name, patch.Name)
		assign(&s.Spec.Description, patch.Description)
		assign(&s.Spec.Tags, patch.Tags)
		assign(&s.Spec.Workspace, patch.Workspace)
		if sameJSON(before, s.Spec) {
			return nil
		}
		message := "Changed " + strings.Join(mergeFields(new(split.Spec), &before, &s.Spec), ", ") + "."
		if s.Spec.Name != before.Name {
			message += " Its name was " + before.Name + "."
		}
		tx.event(s.ID, Event{Kind: "updated", Message: message})
		return tx.validate(s)
	})
}

func assign[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// DeleteSplit ends a split and keeps its predictions. One that the file
// declares stays deleted until the file changes it.
func (c *Control) DeleteSplit(ctx context.Context, ref string) error {
	return c.update(ctx, func(tx *tx) error {
		s, err := tx.split(ref)
		if err != nil {
			return err
		}
		s.Removed = true
		tx.event(s.ID, Event{Kind: "deleted", Message: "Stopped and deleted."})
		return nil
	})
}

// StopSplit sends all of a split's traffic to its control, and counts none of it.
func (c *Control) StopSplit(ctx context.Context, ref string) (*Split, error) {
	return c.changeSplit(ctx, ref, func(tx *tx, s *SplitState) error {
		if s.Status != SplitRunning {
			return conflict("split %q is %s, and only a running one can be stopped", s.Spec.Name, s.Status)
		}
		s.Status = SplitStopped
		tx.event(s.ID, Event{Kind: "stopped", Message: "Stopped: the control answers everything."})
		return nil
	})
}

// StartSplit clears a stop.
func (c *Control) StartSplit(ctx context.Context, ref string) (*Split, error) {
	return c.changeSplit(ctx, ref, func(tx *tx, s *SplitState) error {
		switch {
		case s.running():
			return conflict("split %q is running already", s.Spec.Name)
		case !s.deployed():
			return conflict("split %q is %s: deploy it instead", s.Spec.Name, s.Status)
		}
		s.Status = SplitRunning
		tx.event(s.ID, Event{Kind: "started", Message: "Started."})
		return nil
	})
}

// DeploySplit gives a split its traffic if its backends can be reached.
// Otherwise the split ends as failed, with the reason, and may be deployed again.
func (c *Control) DeploySplit(ctx context.Context, ref string) (*Split, error) {
	var deploying *SplitState
	err := c.update(ctx, func(tx *tx) (err error) {
		if deploying, err = tx.split(ref); err != nil {
			return err
		}
		deploying.Failure = ""
		return tx.moveToDeploying(deploying)
	})
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // a caller who leaves must not strand the split
	failure := c.reach(ctx, &deploying.Spec)
	return c.changeSplit(ctx, deploying.ID, func(tx *tx, s *SplitState) error {
		if s.deployed() {
			return nil // by the file or a second call, meanwhile
		}
		if err := errors.Join(failure, tx.checkMatchable(s)); err != nil {
			s.Status, s.Failure = SplitFailed, strings.ReplaceAll(err.Error(), "\n", "; ")
			tx.event(s.ID, Event{Kind: "failed", Message: "The deploy failed.", Reason: s.Failure})
			return nil
		}
		s.Status, s.Failure = SplitRunning, ""
		tx.event(s.ID, Event{Kind: "deployed", Message: "Deployed."})
		return nil
	})
}

func (tx *tx) moveToDeploying(s *SplitState) error {
	switch s.Status {
	case SplitRunning:
		return conflict("split %q is running already", s.Spec.Name)
	case SplitStopped:
		return conflict("split %q is stopped: start it instead", s.Spec.Name)
	default:
		s.Status = SplitDeploying
		return tx.checkMatchable(s)
	}
}

// checkMatchable refuses a split that would get no request, or leave none to another.
func (tx *tx) checkMatchable(s *SplitState) error {
	for _, other := range tx.c.states.within(tx) {
		if other.ID == s.ID || !other.deployed() {
			continue
		}
		earlier := matchOrder(other, s) < 0
		if earlier && other.Spec.Match.Covers(&s.Spec.Match) {
			return conflict("split %q would get no traffic: %q comes earlier and takes all that it matches", s.Spec.Name, other.Spec.Name)
		}
		if !earlier && s.Spec.Match.Covers(&other.Spec.Match) {
			return conflict("split %q comes earlier than %q and would take all of its traffic", s.Spec.Name, other.Spec.Name)
		}
	}
	return nil
}

// reach tries the backends of the enabled variants, all at once.
func (c *Control) reach(ctx context.Context, spec *split.Spec) error {
	settings := c.settings()
	if err := missingFrom(settings.Catalog, spec); err != nil {
		return err
	}
	var names []string
	for i := range spec.Variants {
		if v := &spec.Variants[i]; v.IsEnabled() && !slices.Contains(names, v.Backend) {
			names = append(names, v.Backend)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	failures := make([]error, len(names))
	var tries sync.WaitGroup
	for i, name := range names {
		tries.Go(func() {
			if err := settings.Upstreams[name].Reach(ctx); err != nil {
				failures[i] = fmt.Errorf("backend %q cannot be reached: %w", name, err)
			}
		})
	}
	tries.Wait()
	return errors.Join(failures...)
}
