package simulate

import (
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// epoch is the virtual clock's zero.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is one run: clients and backends around the real router and book.
type world struct {
	*Scenario
	random *rand.Rand
	salt   uint64
	book   *tally.Book
	route  *routing.Route
	people *population
	// assigned, if set, sees each request's variant and its features from 0 to 1.
	assigned func(arm int, features []float64)

	now, nextArrival time.Duration
	ticks, requests  int
	agenda           agenda

	request    routing.Request
	prediction split.Prediction
	features   []float64
	// reward is kept here so that feedback can point to it without allocating.
	reward float64
}

func newWorld(s *Scenario, run int) *world {
	w := &world{Scenario: s, book: tally.NewBook(), agenda: agenda{due: map[int][]call{}}}
	w.random = rand.New(rand.NewPCG(s.Seed, uint64(run)))
	w.salt = w.random.Uint64()
	w.features = make([]float64, len(s.Spec.BanditSettings().ContextFeatures))
	w.nextArrival = w.exponential(float64(time.Second) / s.Rate)
	return w
}

func (w *world) time() time.Time { return epoch.Add(w.now) }

func (w *world) over() bool {
	return w.now >= w.Duration || w.Requests > 0 && w.requests >= w.Requests
}

// work is the effort spent so far, in requests.
func (w *world) work(perTick int) int { return w.requests + perTick*w.ticks }

// publish routes the coming requests by the given shares and counting.
func (w *world) publish(in routing.Input) (err error) {
	in.ID, in.Salt, in.Spec = "simulated", w.salt, w.Spec
	if w.route, err = routing.Compile(in, w.Catalog); err == nil && w.Spec.Sticky && w.people == nil {
		w.people = newPopulation(w)
	}
	return err
}

// republish changes the shares and keeps the plan, since the book has a page for each.
func (w *world) republish(in routing.Input) error {
	plan := w.route.Plan
	if err := w.publish(in); err != nil {
		return err
	}
	w.route.Plan = plan
	return nil
}

// step plays one tick, and reports whether anything happened in it.
func (w *world) step() bool {
	w.now += w.Tick
	before := w.requests
	for w.nextArrival < w.now && (w.Requests == 0 || w.requests < w.Requests) {
		w.arrive(w.nextArrival)
		w.nextArrival += w.exponential(float64(time.Second) / w.Rate)
	}
	due := w.agenda.take(int(w.now/w.Tick) - 1)
	for i := range due {
		w.settle(&due[i])
	}
	if len(due) == 0 && w.requests == before {
		return false
	}
	w.ticks++
	return true
}

func (w *world) arrive(at time.Duration) {
	w.requests++
	who := w.people.draw(w.random)
	w.request.Entity, w.request.Context = who.id, w.drawContext()
	choice, _ := w.route.Choose(&w.request, w.random.Uint64()) // the entity and the context are given
	c := call{plan: w.route.Plan, serial: w.requests, at: at, who: who, context: choice.Context}
	c.arm, c.odds, c.drawn = choice.Arm, choice.Odds, true
	if w.route.Claims {
		who.claim(&c, w.route)
	}
	if w.assigned != nil {
		w.assigned(c.arm, w.features)
	}
	if c.plan.CountsStarts() {
		w.book.Start(w.describe(&c))
	}
	w.answer(&c)
	end := at + c.latency
	w.schedule(&c, end)
	if c.outcome == split.Success && w.FeedbackRate > 0 && w.random.Float64() < w.FeedbackRate {
		c.feedback, c.reward = true, w.drawReward(&w.Truths[c.arm])
		if w.FixedDelay {
			w.schedule(&c, end+w.FeedbackDelay)
		} else {
			w.schedule(&c, end+w.exponential(float64(w.FeedbackDelay)))
		}
	}
}

// schedule settles at once what falls within this tick, since nothing looks before its end.
func (w *world) schedule(c *call, at time.Duration) {
	if at < w.now {
		w.settle(c)
	} else if at < w.Duration {
		w.agenda.add(int(at/w.Tick), c)
	}
}

// answer draws what the backend does with a call.
func (w *world) answer(c *call) {
	truth := &w.Truths[c.arm]
	errorRate, deviation := truth.ErrorRate*c.who.errorFactor, w.random.NormFloat64()
	if w.people != nil {
		deviation = c.who.slowness/2 + deviation*math.Sqrt(3)/2
	}
	if c.who.noisy {
		errorRate = w.Noisy.ErrorRate
	}
	if since := c.at - w.Outage.From; since >= 0 && since < w.Outage.For {
		errorRate = w.Outage.ErrorRate
	}
	latency := float64(truth.Latency) * math.Exp(truth.Spread*deviation)
	if truth.TailRate > 0 && w.random.Float64() < truth.TailRate {
		latency *= 4
	}
	c.outcome, c.latency = split.Success, time.Duration(min(latency, float64(MaxDuration)))
	switch {
	case truth.HangRate > 0 && w.random.Float64() < truth.HangRate:
		timeouts := w.Catalog.Backends[w.Spec.Variants[c.arm].Backend].Timeouts
		c.outcome, c.latency = split.Error, timeouts.FirstByte.Or(split.DefaultFirstByteTimeout)
	case truth.ErrorRate == 1 || w.random.Float64() < errorRate:
		c.outcome = split.Error
	case truth.Cost > 0:
		c.cost = truth.Cost * math.Exp(w.random.NormFloat64()-0.5)
	}
	if w.Patience > 0 && c.latency > w.Patience {
		c.outcome, c.latency, c.cost = split.Cancelled, w.Patience, 0
	}
}

func (w *world) settle(c *call) {
	p := w.describe(c)
	if !c.feedback {
		w.book.Finish(p)
		return
	}
	w.reward = c.reward
	w.book.Revise(p, split.Feedback{}, split.Feedback{Reward: &w.reward, Accuracy: &w.reward})
}

// describe returns the record of a call, valid until the next.
func (w *world) describe(c *call) *split.Prediction {
	p := &w.prediction
	p.Serial = split.Serial{Writer: w.salt, Seq: uint64(c.serial)}
	p.Time, p.Plan, p.Odds, p.Arm, p.ServedBy = epoch.Add(c.at), c.plan, c.odds, c.arm, c.arm
	p.Entity, p.ByEntity, p.Drawn, p.Context = c.who.id, w.Spec.Sticky, c.drawn, c.context
	p.Outcome, p.Latency, p.Cost, p.CostKnown = c.outcome, c.latency, c.cost, c.cost > 0
	p.FirstToken = 0
	if c.outcome == split.Success && w.Spec.Canary != nil && w.Spec.Canary.FirstTokenP95Delta != "" {
		p.FirstToken = c.latency / 4
	}
	return p
}

func (w *world) drawContext() []float64 {
	if len(w.features) == 0 {
		return nil
	}
	context := make([]float64, len(w.features))
	for i := range context {
		w.features[i] = w.random.Float64()
		context[i] = w.features[i]
		if i < len(w.FeatureScales) {
			context[i] *= w.FeatureScales[i]
		}
	}
	return context
}

func (w *world) drawReward(truth *Truth) float64 {
	mean := truth.meanReward(w.features)
	if truth.Concentration > 0 && mean > 0 && mean < 1 {
		return distuv.Beta{Alpha: mean * truth.Concentration, Beta: (1 - mean) * truth.Concentration, Src: w.random}.Rand()
	}
	if w.random.Float64() < mean {
		return 1
	}
	return 0
}

func (w *world) exponential(mean float64) time.Duration {
	return time.Duration(w.random.ExpFloat64() * mean)
}
