package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/bandit"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

const choosingFields = 10

// choosingList joins the format, filled in with the number of each field.
func choosingList(format string) string {
	items := make([]string, choosingFields)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func timeChoosing(b *bench) error {
	var rows [][]string
	for _, c := range []struct{ name, about, keys string }{
		{"weights", "weights", `"strategy": "uniform"`},
		{"sticky-weights", "weights, by the entity's hash", `"strategy": "uniform", "sticky": true`},
		{"bandit", "Thompson sampling; epsilon-greedy and UCB1 draw alike", `"strategy": "bandit"`},
		{"rules", "10 rules on the body, none matching",
			`"rules": [` + choosingList(`{"feature": "body:f%d", "operator": "greater_than", "value": 100, "variant": "b"}`) + `]`},
		{"context", "LinUCB with 10 features from the body",
			`"bandit": {"algorithm": "linucb", "context_features": [` + choosingList(`"body:f%d"`) + `]}`},
	} {
		if !b.wants(c.name) {
			continue
		}
		route, err := choosingRoute(c.keys)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		result := testing.Benchmark(func(b *testing.B) { choosingLoop(b, route) })
		if result.N == 0 {
			return fmt.Errorf("%s: the request was refused", c.name)
		}
		rows = append(rows, []string{c.about, strconv.FormatInt(result.NsPerOp(), 10), strconv.FormatInt(result.AllocsPerOp(), 10)})
	}
	table{
		"Choosing a variant", "Among four variants, reading the request included, in a loop of one second.",
		[]string{"Strategy", "ns", "Allocations"}, rows,
	}.print()
	return nil
}

func choosingLoop(b *testing.B, route *routing.Route) {
	body := []byte("{" + choosingList(`"f%d": 12.5`) + "}")
	entity := routing.Header{Name: []byte("X-Entity-Id"), Value: []byte("user-12345")}
	request := routing.Request{Body: func() []byte { return body }}
	for b.Loop() {
		request.Reset()
		request.Headers = append(request.Headers, entity)
		if _, err := route.Choose(&request, rand.Uint64()); err != nil {
			b.Fatal(err)
		}
	}
}

func choosingRoute(keys string) (*routing.Route, error) {
	catalog := &split.Catalog{Backends: map[string]*split.Backend{"model": {URL: "http://model.invalid"}}}
	in := routing.Input{Spec: &split.Spec{}}
	if err := json.Unmarshal([]byte("{"+keys+"}"), in.Spec); err != nil {
		return nil, err
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		in.Spec.Variants = append(in.Spec.Variants, split.Variant{Name: name, Backend: "model"})
	}
	if in.Spec.EffectiveStrategy() == split.ByBandit {
		policy := choosingPolicy(in.Spec)
		in.Shares, in.Best = policy.Shares, policy.Best
	}
	return routing.Compile(in, catalog)
}

// choosingPolicy learns from enough random rewards to warm LinUCB up.
func choosingPolicy(spec *split.Spec) bandit.Policy {
	plan := &split.Plan{Counting: spec.BanditCounting()}
	for _, v := range spec.Variants {
		plan.Arms = append(plan.Arms, split.Arm{Name: v.Name})
	}
	book, random := tally.NewBook(), rand.New(rand.NewPCG(1, 1))
	for i := range 2000 {
		p := &split.Prediction{Plan: plan, Arm: i % len(plan.Arms), ServedBy: i % len(plan.Arms), Outcome: split.Success}
		for range plan.Features {
			p.Context = append(p.Context, random.Float64())
		}
		book.Finish(p)
		book.Revise(p, split.Feedback{}, split.Feedback{Reward: new(random.Float64())})
	}
	source := tally.NewBandit(plan)
	return bandit.NewLearner(spec).Refresh(source.Read(book.Sheets(source.Keys(time.Now())...)))
}
