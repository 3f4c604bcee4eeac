package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/judge"
	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	// turnsTable holds each comparison's turns, which are too large to mirror.
	turnsTable            = "turns"
	maxRunningComparisons = 4
	// maxComparisons is how many are listed. The evidence of older ones stays.
	maxComparisons   = 100
	maxRecordedBytes = 256 << 20
)

// ComparisonStatus is where a comparison is in its life.
type ComparisonStatus string

// The statuses of a comparison.
const (
	ComparisonRunning    ComparisonStatus = "running"
	ComparisonCancelling ComparisonStatus = "cancelling"
	ComparisonCompleted  ComparisonStatus = "completed"
	ComparisonCancelled  ComparisonStatus = "cancelled"
	ComparisonStopped    ComparisonStatus = "stopped"
)

// ComparisonRequest asks for a comparison.
type ComparisonRequest struct {
	Split       string            `json:"split" doc:"The split's name or id."`
	Variants    []string          `json:"variants,omitempty" maxItems:"2" doc:"The control and the candidate, or the candidate alone. A split of two needs neither."`
	Rubric      string            `json:"rubric,omitempty" maxLength:"20000" doc:"Default: the split's, else the judge's."`
	Scenarios   []json.RawMessage `json:"scenarios,omitempty" maxItems:"10000" doc:"Each a text, or an object with input, an optional expected, and variables for templates."`
	Recorded    int               `json:"recorded,omitempty" minimum:"0" maximum:"10000" doc:"Instead of scenarios: this many of the split's newest distinct recorded requests."`
	Parallelism int               `json:"parallelism,omitempty" minimum:"0" maximum:"256" doc:"Scenarios in progress at once. Default 8."`
}

// ComparisonJob is a comparison that the gateway runs, and its result so far.
type ComparisonJob struct {
	ID     string           `json:"id"`
	Status ComparisonStatus `json:"status" enum:"running,cancelling,completed,cancelled,stopped" doc:"Stopped means that the budget ran out, nothing could be scored, or the replica ended."`
	judge.Comparison
	Recorded  bool      `json:"recorded,omitempty" doc:"The scenarios were real requests, so only an admin gets turn_results."`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Active reports whether the comparison has yet to end.
func (j *ComparisonJob) Active() bool {
	return j.Status == ComparisonRunning || j.Status == ComparisonCancelling
}

// StartComparison checks a request and runs it in the background, on this replica.
func (c *Control) StartComparison(ctx context.Context, request ComparisonRequest) (*ComparisonJob, error) {
	s, err := c.split(request.Split)
	if err != nil {
		return nil, err
	}
	run, err := c.prepareComparison(ctx, s, request)
	if err != nil {
		return nil, err
	}
	job := ComparisonJob{ID: uuid.NewString(), Status: ComparisonRunning, Comparison: *run.Outline(), Recorded: request.Recorded > 0}
	err = c.update(ctx, func(tx *tx) error {
		job.CreatedAt, job.UpdatedAt = tx.now, tx.now
		if err := c.makeRoomForComparison(tx); err != nil {
			return err
		}
		c.comparisons.put(tx, job.ID, &job)
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.spawn(func(ctx context.Context) { c.runComparison(ctx, job, s, run) })
	return &job, nil
}

func (c *Control) prepareComparison(ctx context.Context, s *SplitState, request ComparisonRequest) (*judge.Run, error) {
	scenarios, err := c.scenarios(ctx, s, request)
	if err != nil {
		return nil, err
	}
	settings := c.settings()
	run, err := judge.NewRun(judge.Setup{
		Spec: &s.Spec, Catalog: settings.Catalog, Backends: settings.Upstreams, Purse: c.Purse(),
		Variants: request.Variants, Rubric: request.Rubric, Scenarios: scenarios, Parallelism: request.Parallelism,
	})
	if err != nil {
		return nil, split.Problems{{Path: []string{"comparison"}, Message: err.Error()}}
	}
	return run, nil
}

func (c *Control) scenarios(ctx context.Context, s *SplitState, request ComparisonRequest) ([]judge.Scenario, error) {
	if (len(request.Scenarios) > 0) == (request.Recorded > 0) {
		return nil, invalid("scenarios", "give either scenarios or a number of recorded requests")
	}
	if request.Recorded > 0 {
		return c.recordedScenarios(ctx, s, request.Recorded)
	}
	scenarios := make([]judge.Scenario, len(request.Scenarios))
	for i, raw := range request.Scenarios {
		var err error
		if scenarios[i], err = judge.ParseScenario(raw); err != nil {
			return nil, invalid(fmt.Sprintf("scenarios.%d", i), "%v", err)
		}
	}
	return scenarios, nil
}

var errEnoughScenarios = errors.New("enough scenarios")

// recordedScenarios takes each request once, since a repeated one is no new evidence.
func (c *Control) recordedScenarios(ctx context.Context, s *SplitState, want int) ([]judge.Scenario, error) {
	const lookAtPerScenario = 100
	var scenarios []judge.Scenario
	seen, looked, size := map[string]bool{}, 0, 0
	hasJudge := c.settings().Catalog.Judge.Backend != ""
	err := c.ledger.Export(ctx, ledger.Filter{SplitID: s.ID}, func(e *ledger.Entry) error {
		if looked++; len(scenarios) == want || size > maxRecordedBytes || looked > max(want, 100)*lookAtPerScenario {
			return errEnoughScenarios
		}
		if !e.HasBodies || e.Reason == split.ReasonShadow || (!hasJudge && e.Feedback.Label == nil) {
			return nil
		}
		bodies, err := c.ledger.Bodies(ctx, e)
		if scenario, ok := judge.Recorded(bodies.Request, e.Feedback.Label); ok && !seen[string(bodies.Request)] {
			scenarios, size, seen[string(bodies.Request)] = append(scenarios, scenario), size+len(bodies.Request), true
		}
		return err
	})
	switch {
	case err != nil && !errors.Is(err, errEnoughScenarios):
		return nil, err
	case len(scenarios) == 0 && !hasJudge:
		return nil, invalid("recorded", "without a judge this needs recorded requests (record_bodies) that have a label, and split %q has none", s.Spec.Name)
	case len(scenarios) == 0:
		return nil, invalid("recorded", "split %q has no recorded requests: set record_bodies and send it traffic", s.Spec.Name)
	}
	return scenarios, nil
}

// makeRoomForComparison refuses one too many at once, and forgets the oldest that have ended.
func (c *Control) makeRoomForComparison(tx *tx) error {
	all := c.comparisons.all()
	ended := slices.DeleteFunc(slices.Clone(all), (*ComparisonJob).Active)
	if len(all)-len(ended) >= maxRunningComparisons {
		return conflict("%d comparisons are running: wait for one, or cancel it", maxRunningComparisons)
	}
	slices.SortFunc(ended, func(a, b *ComparisonJob) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, old := range ended[:max(0, len(all)+1-maxComparisons)] {
		c.forgetComparison(tx, old.ID)
	}
	return nil
}

func (c *Control) forgetComparison(tx *tx, id string) {
	c.comparisons.remove(tx, id)
	tx.write(store.Write{Op: store.Delete, Table: turnsTable, Key: id})
}

func noComparison(id string) error { return notFound("there is no comparison %q", id) }

// Comparison returns a comparison with its turns.
func (c *Control) Comparison(ctx context.Context, id string) (*ComparisonJob, error) {
	stored, ok := c.comparisons.get(id)
	if !ok {
		return nil, noComparison(id)
	}
	job := *stored
	if job.Active() || (job.Recorded && CallerOf(ctx).Role != config.RoleAdmin) {
		return &job, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	items, err := c.store.Get(ctx, turnsTable, id)
	if err != nil || items[0].Version == 0 {
		return &job, err
	}
	return &job, json.Unmarshal(items[0].Value, &job.TurnResults)
}

var comparisonListing = listing[*ComparisonJob]{
	id: func(j *ComparisonJob) string { return j.ID },
	text: func(j *ComparisonJob) []string {
		return []string{j.ID, j.Split, j.ControlName, j.VariantName, string(j.Status), string(j.Verdict), j.Rubric, j.Summary}
	},
	sorts: map[string]func(*ComparisonJob) string{
		"created_at": func(j *ComparisonJob) string { return timeKey(j.CreatedAt) },
		"split":      func(j *ComparisonJob) string { return j.Split },
		"status":     func(j *ComparisonJob) string { return string(j.Status) },
		"verdict":    func(j *ComparisonJob) string { return string(j.Verdict) },
	},
	defaultSort: "-created_at",
}

// ComparisonQuery selects comparisons.
type ComparisonQuery struct {
	ListQuery
	Split string `query:"split" doc:"Only those of the split with this name."`
	Open  bool   `query:"open" doc:"Only those that have not ended."`
}

// Comparisons lists comparisons without their turns, by default the newest first.
func (c *Control) Comparisons(q ComparisonQuery) (Page[*ComparisonJob], error) {
	return comparisonListing.page(slices.DeleteFunc(c.comparisons.all(), func(j *ComparisonJob) bool {
		return (q.Split != "" && j.Split != q.Split) || (q.Open && !j.Active())
	}), q.ListQuery)
}

// CancelComparison asks the replica that runs a comparison to end it with what it has finished.
func (c *Control) CancelComparison(ctx context.Context, id string) (job *ComparisonJob, err error) {
	err = c.update(ctx, func(tx *tx) error {
		if job, _ = c.comparisons.edit(tx, id); job == nil {
			return noComparison(id)
		}
		if !job.Active() {
			return conflict("the comparison has ended: it is %s", job.Status)
		}
		job.Status = ComparisonCancelling
		return nil
	})
	return job, err
}

// DeleteComparison removes a comparison that has ended. Its evidence stays.
func (c *Control) DeleteComparison(ctx context.Context, id string) error {
	return c.update(ctx, func(tx *tx) error {
		job, ok := c.comparisons.get(id)
		if !ok {
			return noComparison(id)
		}
		if job.Active() {
			return conflict("the comparison is running: cancel it first")
		}
		c.forgetComparison(tx, id)
		return nil
	})
}
