package control

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/judge"
	"github.com/turnout-gateway/turnout/internal/proxy"
)

const (
	judgeWorkers     = 32
	judgeQueue       = 1024     // samples
	judgeQueueBytes  = 64 << 20 // of their bodies
	rememberedGrades = 1024
	judgeTimeout     = 5 * time.Minute
	// judgeRest is how long samples are skipped after the budget refused one.
	judgeRest = time.Second
	// judgeWarnEvery keeps a lasting fault from filling the log.
	judgeWarnEvery = 10 * time.Minute
)

// JudgeStatus is what the live judge has done for a split on this replica, since it started.
type JudgeStatus struct {
	Graded     int64  `json:"graded"`
	Failed     int64  `json:"failed" doc:"Judgements that failed or were unreadable, and gave no reward."`
	Dropped    int64  `json:"dropped" doc:"Samples skipped because the judge could not keep up."`
	OverBudget int64  `json:"over_budget" doc:"Samples skipped because budgets.daily_usd could not pay."`
	Problem    string `json:"problem,omitempty" doc:"Why the latest sample was not graded."`

	warned time.Time
}

// liveJudge grades samples of real traffic in the background.
type liveJudge struct {
	queue   chan proxy.Sample
	queued  atomic.Int64 // bytes
	workers sync.Once

	mu            sync.Mutex
	status        map[string]*JudgeStatus            // by split id
	recent, older map[string]func() (float64, error) // live scores by prediction id
	madeFor       *settings
	judge         *judge.Judge
	restUntil     time.Time
	restFor       error
}

var errJudgeBehind = errors.New("the judge cannot keep up: lower the split's judge.sample")

func (c *Control) addLiveJudge() {
	c.liveJudge.queue, c.liveJudge.status = make(chan proxy.Sample, judgeQueue), map[string]*JudgeStatus{}
	c.add(feature{describe: func(s *SplitState, view *Split) { view.JudgeStatus = c.judgeStatus(s) }})
}

func (c *Control) judgeStatus(s *SplitState) *JudgeStatus {
	if s.Spec.Judge == nil {
		return nil
	}
	c.liveJudge.mu.Lock()
	defer c.liveJudge.mu.Unlock()
	return new(*cmp.Or(c.liveJudge.status[s.ID], &JudgeStatus{}))
}

// Sample queues an answer for the judge, or drops it if the queue is full. It never blocks.
func (c *Control) Sample(s proxy.Sample) {
	l := &c.liveJudge
	l.workers.Do(func() {
		for range judgeWorkers {
			c.spawn(c.gradeSamples)
		}
	})
	if l.queued.Add(sampleSize(s)) <= judgeQueueBytes {
		select {
		case l.queue <- s:
			return
		default:
		}
	}
	l.queued.Add(-sampleSize(s))
	c.noteJudgement(s, errJudgeBehind)
}

func sampleSize(s proxy.Sample) int64 {
	size := len(s.Request) + len(s.Live.Text)
	if s.Shadow != nil {
		size += len(s.Shadow.Text)
	}
	return int64(size)
}

func (c *Control) gradeSamples(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case s := <-c.liveJudge.queue:
			if err := c.gradeSample(ctx, s); ctx.Err() == nil {
				c.noteJudgement(s, err)
			}
			c.liveJudge.queued.Add(-sampleSize(s))
		}
	}
}

// gradeSample records the live answer's score as its reward, and a shadow's beside it.
func (c *Control) gradeSample(ctx context.Context, s proxy.Sample) error {
	j, err := c.currentJudge()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, judgeTimeout)
	defer cancel()
	question := judge.Question(s.Request, s.API)
	grade := func(answer *proxy.Graded, live *float64) (float64, error) {
		g, err := j.Grade(ctx, s.Rubric, judge.Exhibit{Request: question, Answer: string(answer.Text)})
		if errors.Is(err, judge.ErrBudget) {
			c.restJudge(err)
		}
		if err != nil {
			return 0, err
		}
		return g.Score, c.ledger.Judge(ctx, answer.PredictionID, g.Score, live)
	}
	score, err := c.liveJudge.once(s.Live.PredictionID, func() (float64, error) { return grade(&s.Live, nil) })
	if err == nil && s.Shadow != nil {
		_, err = grade(s.Shadow, &score)
	}
	return err
}

// once grades a recent live answer a single time, though it comes again with each of its shadows.
func (l *liveJudge) once(id string, grade func() (float64, error)) (float64, error) {
	l.mu.Lock()
	score, known := l.recent[id]
	if !known {
		score, known = l.older[id]
	}
	if !known {
		if len(l.recent) == 0 || len(l.recent) >= rememberedGrades {
			l.older, l.recent = l.recent, map[string]func() (float64, error){}
		}
		score = sync.OnceValues(grade)
		l.recent[id] = score
	}
	l.mu.Unlock()
	return score()
}

// currentJudge returns the judge of the file in force, unless it is resting.
func (c *Control) currentJudge() (_ *judge.Judge, err error) {
	l, settings := &c.liveJudge, c.settings()
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.restUntil) {
		return nil, l.restFor
	}
	if l.madeFor != settings {
		if l.judge, err = judge.New(settings.Catalog.Judge, settings.Upstreams, c.Purse()); err != nil {
			return nil, err
		}
		l.madeFor = settings
	}
	return l.judge, nil
}

// restJudge spares the store, which is asked each time that the budget falls short.
func (c *Control) restJudge(why error) {
	c.liveJudge.mu.Lock()
	defer c.liveJudge.mu.Unlock()
	c.liveJudge.restUntil, c.liveJudge.restFor = time.Now().Add(judgeRest), why
}

func (c *Control) noteJudgement(s proxy.Sample, err error) {
	l := &c.liveJudge
	l.mu.Lock()
	defer l.mu.Unlock()
	status := cmp.Or(l.status[s.Plan.SplitID], &JudgeStatus{})
	l.status[s.Plan.SplitID] = status
	first := false
	count := func(n *int64) { *n++; first = *n == 1 }
	switch {
	case err == nil:
		status.Graded++
		status.Problem = ""
		return
	case errors.Is(err, judge.ErrBudget):
		count(&status.OverBudget)
	case errors.Is(err, errJudgeBehind):
		count(&status.Dropped)
	default:
		count(&status.Failed)
	}
	if status.Problem = err.Error(); first || time.Since(status.warned) > judgeWarnEvery {
		status.warned = time.Now()
		go c.log.Warn("the live judge is leaving answers ungraded", "split", s.Plan.Split, "reason", status.Problem) // a log may block
	}
}
