package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// The limits of a comparison.
const (
	DefaultParallelism = 8
	MaxParallelism     = 256
	MaxScenarios       = 100_000
	// hopeless is how many scenarios may fail before the first is scored. Then the setup is at fault.
	hopeless = 20
)

// Setup describes a comparison.
type Setup struct {
	Spec     *split.Spec
	Catalog  *split.Catalog
	Backends map[string]*upstream.Backend
	Purse    Purse
	// Variants are a control and a candidate, or a candidate alone. A split of two needs none.
	Variants  []string
	Rubric    string
	Scenarios []Scenario
	// Parallelism is how many scenarios are in progress at once, each with up to two calls.
	Parallelism int
}

// Run is a comparison, ready or in progress.
type Run struct {
	setup Setup
	sides [2]*contender // control and candidate
	judge *Judge        // nil: answers are scored against the expected ones

	mu               sync.Mutex
	turns            []*TurnResult // by scenario; nil until finished
	finished, scored int
}

// NewRun checks a setup, without calling any backend.
func NewRun(s Setup) (*Run, error) {
	s.Parallelism = cmp.Or(s.Parallelism, DefaultParallelism)
	switch {
	case len(s.Scenarios) == 0:
		return nil, errors.New("there are no scenarios")
	case len(s.Scenarios) > MaxScenarios:
		return nil, errTooManyScenarios
	case s.Parallelism < 1 || s.Parallelism > MaxParallelism:
		return nil, fmt.Errorf("parallelism must be from 1 to %d", MaxParallelism)
	}
	r := &Run{setup: s, turns: make([]*TurnResult, len(s.Scenarios))}
	pair, err := choosePair(s.Spec, s.Variants)
	if err != nil {
		return nil, err
	}
	for side, index := range pair {
		if r.sides[side], err = newContender(&s, index); err != nil {
			return nil, fmt.Errorf("variant %q: %w", s.Spec.Variants[index].Name, err)
		}
	}
	if s.Catalog.Judge.Backend != "" {
		if r.judge, err = New(s.Catalog.Judge, s.Backends, s.Purse); err != nil {
			return nil, err
		}
		if s.Spec.Judge != nil {
			r.setup.Rubric = cmp.Or(s.Rubric, s.Spec.Judge.Rubric)
		}
		r.setup.Rubric = cmp.Or(r.setup.Rubric, r.judge.rubric)
	}
	return r, r.checkScenarios()
}

func choosePair(s *split.Spec, names []string) ([2]int, error) {
	all := s.VariantNames()
	pair := [2]int{s.Control(), 1 - s.Control()}
	switch {
	case len(all) < 2:
		return pair, fmt.Errorf("split %q has one variant, and a comparison needs two", s.Name)
	case len(names) > 2, len(names) == 0 && len(all) > 2:
		return pair, fmt.Errorf("name the two variants to compare, control first, of %s", strings.Join(all, ", "))
	}
	for i, name := range names {
		index := s.Index(strings.TrimSpace(name))
		if index < 0 {
			return pair, fmt.Errorf("split %q has no variant %q, only %s", s.Name, name, strings.Join(all, ", "))
		}
		pair[2-len(names)+i] = index
	}
	if pair[0] == pair[1] {
		return pair, fmt.Errorf("%q cannot be compared with itself", all[pair[0]])
	}
	return pair, nil
}

// checkScenarios finds now what would otherwise fail after money was spent.
func (r *Run) checkScenarios() error {
	templated := r.sides[0].variant.Template != "" && r.sides[1].variant.Template != ""
	for i := range r.setup.Scenarios {
		s := &r.setup.Scenarios[i]
		if strings.TrimSpace(s.Input) == "" && (len(s.Variables) == 0 || !templated) {
			return s.noInput(i)
		}
		if r.judge == nil && s.Expected == "" {
			return fmt.Errorf("nothing to score by: the configuration has no judge (judge: {backend, model}), and %s has no expected answer", s.place(i))
		}
		for _, c := range r.sides {
			if _, err := c.prepare(s); err != nil {
				return fmt.Errorf("%s, variant %q: %w", s.place(i), c.variant.Name, err)
			}
		}
	}
	return nil
}

// Progress returns how many scenarios are finished, and how many there are.
func (r *Run) Progress() (finished, total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.finished, len(r.turns)
}

var errHopeless = fmt.Errorf("none of the first %d scenarios could be scored", hopeless)

// Do runs the comparison. If ctx ends or the budget runs out, it reports what was finished.
func (r *Run) Do(ctx context.Context) *Comparison {
	start := time.Now()
	var stopped error // why no further scenario starts; those in progress finish
	var group errgroup.Group
	group.SetLimit(r.setup.Parallelism)
	for i := range r.setup.Scenarios {
		group.Go(func() error {
			r.mu.Lock()
			skip := stopped != nil
			r.mu.Unlock()
			if skip {
				return nil
			}
			turn, err := r.play(ctx, &r.setup.Scenarios[i])
			r.mu.Lock()
			defer r.mu.Unlock()
			if err == nil {
				err = r.finish(i, turn)
			}
			stopped = cmp.Or(stopped, err)
			return nil
		})
	}
	_ = group.Wait() // the goroutines return no error
	return r.conclude(stopped, time.Since(start))
}

func (r *Run) finish(index int, turn *TurnResult) error {
	r.turns[index] = turn
	r.finished++
	if turn.Delta != nil {
		r.scored++
	}
	if r.scored == 0 && r.finished >= hopeless {
		return errHopeless
	}
	return nil
}

// attempt is one side's part in a scenario.
type attempt struct {
	output            string
	latency           time.Duration
	grade             *Grade
	failed, notGraded error
}

// play has both sides answer a scenario and scores them. An error means that the run must stop.
func (r *Run) play(ctx context.Context, s *Scenario) (*TurnResult, error) {
	var attempts [2]attempt
	both := func(step func(c *contender, a *attempt)) {
		var group sync.WaitGroup
		group.Go(func() { step(r.sides[0], &attempts[0]) })
		step(r.sides[1], &attempts[1])
		group.Wait()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	both(func(c *contender, a *attempt) {
		start := time.Now()
		a.output, a.failed = c.ask(ctx, s)
		a.latency = time.Since(start)
	})
	if attempts[0].failed == nil && attempts[1].failed == nil {
		both(func(_ *contender, a *attempt) { a.grade, a.notGraded = r.score(ctx, s, a.output) })
	}
	for _, err := range []error{attempts[0].failed, attempts[1].failed, attempts[0].notGraded, attempts[1].notGraded} {
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, ErrBudget):
			return nil, err
		}
	}
	return newTurnResult(s, attempts[0], attempts[1]), nil
}

func (r *Run) score(ctx context.Context, s *Scenario, output string) (*Grade, error) {
	if r.judge == nil {
		return scoreByExpected(output, s.Expected), nil
	}
	grade, err := r.judge.Grade(ctx, r.setup.Rubric, Exhibit{Request: s.question(r.sides[0].api), Expected: s.Expected, Answer: output})
	if err != nil {
		return nil, err
	}
	return &grade, nil
}

// scoreByExpected overlooks case, spacing and a full stop, and compares JSON by its meaning.
func scoreByExpected(output, expected string) *Grade {
	plain := func(text string) []byte {
		return []byte(strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(text), " ")), "."))
	}
	if split.SameAnswer(plain(output), plain(expected)) {
		return &Grade{1, "Equals the expected answer."}
	}
	return &Grade{0, "Differs from the expected answer."}
}
