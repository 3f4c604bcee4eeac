package control

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Experiment is the API form of an experiment.
type Experiment struct {
	ID      string            `json:"id"`
	Split   string            `json:"split"`
	SplitID string            `json:"split_id"`
	Status  experiment.Status `json:"status" enum:"draft,running,completed,cancelled"`
	split.ExperimentSettings
	Declared    bool       `json:"declared" doc:"It comes from the split's definition, and starts by itself."`
	CreatedAt   time.Time  `json:"created_at"`
	StartedAt   *time.Time `json:"started_at"`
	EndedAt     *time.Time `json:"ended_at"`
	EndReason   string     `json:"end_reason,omitempty" doc:"What completed or cancelled it."`
	RolledOutAt *time.Time `json:"rolled_out_at"`

	Result *experiment.Analysis `json:"result,omitempty" doc:"The latest analysis. Absent for a draft, and while the store is away."`
}

// ExperimentAnalysis is an experiment's analysis now, and how it came about.
type ExperimentAnalysis struct {
	ExperimentID string            `json:"experiment_id"`
	Name         string            `json:"name"`
	Status       experiment.Status `json:"status" enum:"draft,running,completed,cancelled"`
	EndReason    string            `json:"end_reason,omitempty"`
	experiment.Analysis
	History experiment.History `json:"history" nullable:"false" doc:"The primary metric while the experiment ran, in at most 120 snapshots."`
}

// experimentView takes a nil split or analysis when they are not at hand.
func experimentView(e *experiment.Experiment, s *SplitState, a *experiment.Analysis) Experiment {
	set := func(t time.Time) *time.Time {
		if t.IsZero() {
			return nil
		}
		return &t
	}
	view := Experiment{
		ID: e.ID, SplitID: e.SplitID, Status: e.Status, ExperimentSettings: e.Settings, Declared: e.Declared,
		CreatedAt: e.Created, StartedAt: set(e.Started), EndedAt: set(e.Ended), EndReason: e.EndReason, RolledOutAt: set(e.RolledOut),
	}
	if s != nil {
		view.Split = s.Spec.Name
	}
	if e.Status != experiment.Draft {
		view.Result = a
	}
	return view
}

// presentExperiment passes on the error of the call that yielded e.
func (c *Control) presentExperiment(ctx context.Context, e *experiment.Experiment, err error) (*Experiment, error) {
	if err != nil {
		return nil, err
	}
	return &c.presentExperiments(ctx, e)[0], nil
}

func (c *Control) presentExperiments(ctx context.Context, experiments ...*experiment.Experiment) []Experiment {
	analyses, err := c.analyseExperiments(ctx, time.Now(), experiments...)
	if err != nil {
		analyses = make([]*experiment.Analysis, len(experiments)) // the rest is still worth showing
	}
	views := make([]Experiment, len(experiments))
	for i, e := range experiments {
		s, _ := c.states.get(e.SplitID)
		views[i] = experimentView(e, s, analyses[i])
	}
	return views
}

// analyseExperiments reads all of their sheets at once.
func (c *Control) analyseExperiments(ctx context.Context, now time.Time, experiments ...*experiment.Experiment) ([]*experiment.Analysis, error) {
	var keys []tally.Key
	starts := []int{0}
	for _, e := range experiments {
		keys = append(keys, e.Keys(now)...)
		starts = append(starts, len(keys))
	}
	sheets, err := c.sheets(ctx, keys...)
	if err != nil {
		return nil, err
	}
	analyses := make([]*experiment.Analysis, len(experiments))
	for i, e := range experiments {
		a := e.Analyse(sheets[starts[i]:starts[i+1]], now)
		e.Uphold(a)
		a.Notes = append(a.Notes, c.experimentNotes(e)...)
		analyses[i] = a
	}
	return analyses, nil
}

// experimentNotes names what outside the experiment keeps evidence from it.
func (c *Control) experimentNotes(e *experiment.Experiment) (notes []string) {
	if health := c.ledger.Health(); health.Shortened {
		notes = append(notes, fmt.Sprintf(
			"The store's size cap has shortened retention to %s, so feedback that comes later than that is refused and missing here.",
			split.Duration(health.Retention.Round(time.Second))))
	}
	s, ok := c.states.get(e.SplitID)
	if !ok || e.Status != experiment.Running {
		return notes
	}
	if !s.running() {
		notes = append(notes, fmt.Sprintf("Split %s is %s, so no new request is counted.", s.Spec.Name, s.Status))
	}
	for _, arm := range e.Arms {
		if at := s.Spec.Index(arm.Name); at >= 0 && !s.Spec.Variants[at].Live() {
			notes = append(notes, fmt.Sprintf("Variant %s is disabled or a shadow, so it gets no new request.", arm.Name))
		}
	}
	return notes
}

// Experiment returns an experiment with its latest result.
func (c *Control) Experiment(ctx context.Context, ref string) (*Experiment, error) {
	e, err := c.experiment(ref)
	return c.presentExperiment(ctx, e, err)
}

// ExperimentAnalysis analyses an experiment of any status.
func (c *Control) ExperimentAnalysis(ctx context.Context, ref string) (*ExperimentAnalysis, error) {
	e, err := c.experiment(ref)
	if err != nil {
		return nil, err
	}
	analyses, err := c.analyseExperiments(ctx, time.Now(), e)
	if err != nil {
		return nil, err
	}
	history, _, err := c.experimentHistory(ctx, e.ID)
	if err != nil {
		return nil, err
	}
	return &ExperimentAnalysis{
		ExperimentID: e.ID, Name: e.Settings.Name, Status: e.Status, EndReason: e.EndReason, Analysis: *analyses[0], History: history,
	}, nil
}

// ExperimentQuery selects experiments.
type ExperimentQuery struct {
	ListQuery
	Status experiment.Status `query:"status" enum:"draft,running,completed,cancelled"`
}

// Experiments lists the experiments of a split, or with an empty splitRef of all, by default the newest first.
func (c *Control) Experiments(ctx context.Context, splitRef string, q ExperimentQuery) (Page[Experiment], error) {
	all := c.experiments.all()
	if splitRef != "" {
		s, err := c.pastSplit(splitRef)
		if err != nil {
			return Page[Experiment]{}, err
		}
		all = slices.DeleteFunc(all, func(e *experiment.Experiment) bool { return e.SplitID != s.ID })
	}
	all = slices.DeleteFunc(all, func(e *experiment.Experiment) bool { return q.Status != "" && e.Status != q.Status })
	page, err := c.experimentListing().page(all, q.ListQuery)
	if err != nil {
		return Page[Experiment]{}, err
	}
	return Page[Experiment]{Items: c.presentExperiments(ctx, page.Items...), NextCursor: page.NextCursor}, nil
}

func (c *Control) experimentListing() listing[*experiment.Experiment] {
	return listing[*experiment.Experiment]{
		id: func(e *experiment.Experiment) string { return e.ID },
		text: func(e *experiment.Experiment) []string {
			s, _ := c.states.get(e.SplitID)
			return append(e.Settings.Variants(), e.ID, e.Settings.Name, e.Settings.Hypothesis,
				string(e.Settings.PrimaryMetric), string(e.Status), experimentView(e, s, nil).Split)
		},
		sorts: map[string]func(*experiment.Experiment) string{
			"created_at": func(e *experiment.Experiment) string { return timeKey(e.Created) },
			"started_at": func(e *experiment.Experiment) string { return timeKey(e.Started) },
			"name":       func(e *experiment.Experiment) string { return strings.ToLower(e.Settings.Name) },
			"status":     func(e *experiment.Experiment) string { return string(e.Status) },
		},
		defaultSort: "-created_at",
	}
}
