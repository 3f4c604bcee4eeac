package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// countersLoad is sticky LLM traffic at 50,000 requests a second, over even variants.
type countersLoad struct {
	plan        *split.Plan
	predictions []split.Prediction
	sheets      map[tally.Key]*tally.Sheet
}

func countersNewLoad(variants int, counting split.Counting) *countersLoad {
	const perFlush = 10_000
	l := &countersLoad{plan: &split.Plan{SplitID: "s", Counting: counting}, sheets: map[tally.Key]*tally.Sheet{}}
	odds, random := &split.Odds{}, rand.New(rand.NewPCG(1, 2))
	for i := range variants {
		name := "variant-" + strconv.Itoa(i)
		l.plan.Arms = append(l.plan.Arms, split.Arm{Name: name, Revision: "0123456789ab"})
		odds.Variants, odds.P = append(odds.Variants, name), append(odds.P, 1/float64(variants))
	}
	for i := range perFlush {
		arm, latency := random.IntN(variants), time.Duration(1e6+4e8*random.ExpFloat64())
		l.predictions = append(l.predictions, split.Prediction{
			Time: time.Now(), Plan: l.plan, Odds: odds, Arm: arm, ServedBy: arm, Reason: split.ReasonSticky,
			Entity: fmt.Appendf(nil, "user-%d", i), ByEntity: true, Drawn: i%10 == 0,
			Outcome: split.Success, Status: 200, Latency: latency, FirstByte: latency / 2,
			Usage: split.Usage{Known: true, Input: 200, Output: random.Int64N(500)}, Cost: random.Float64() / 100, CostKnown: true,
		})
	}
	return l
}

// count returns the nanoseconds per request, with its share of draining the book.
func (l *countersLoad) count(flushes int) float64 {
	book, start := tally.NewBook(), time.Now()
	for range flushes {
		for i := range l.predictions {
			if l.plan.CountsStarts() {
				book.Start(&l.predictions[i])
			}
			book.Finish(&l.predictions[i])
		}
		for key, delta := range book.Drain() {
			if l.sheets[key] == nil {
				l.sheets[key] = &tally.Sheet{}
			}
			l.sheets[key].Add(delta)
		}
	}
	return float64(time.Since(start).Nanoseconds()) / float64(flushes*len(l.predictions))
}

func timeCounting(b *bench) {
	var rows [][]string
	for _, variants := range []int{2, 5, 10} {
		row := []string{strconv.Itoa(variants)}
		for _, counting := range []split.Counting{
			{}, {Experiments: []string{"e"}}, {Experiments: []string{"e"}, ZeroAfter: split.Duration(time.Hour)},
		} {
			load := countersNewLoad(variants, counting)
			var costs []float64
			for range b.rounds {
				costs = append(costs, load.count(50))
			}
			row = append(row, figure(median(costs)))
		}
		rows = append(rows, row)
	}
	table{
		"Counting a request", "Nanoseconds per request, over 500,000 sticky LLM requests. This happens off the request path.",
		[]string{"Variants", "Plain split", "With an experiment", "And a feedback window"}, rows,
	}.print()
}
