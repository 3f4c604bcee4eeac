package stats

import (
	"math"
	"slices"
	"testing"
)

func pairedOf(deltas ...float64) Paired {
	var p Paired
	for _, d := range deltas {
		p.Add(d)
	}
	return p
}

func TestPairedMatchesStudentsSleepData(t *testing.T) {
	p := pairedOf(1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4)
	i := p.Interval()
	if math.Abs(i.Low-0.7001) > 1e-4 || math.Abs(i.High-2.4599) > 1e-4 || math.Abs(p.EffectSize()-1.2846) > 1e-4 {
		t.Errorf("interval %+v, effect size %g", i, p.EffectSize())
	}
	if w := p.WatchedInterval(); w.Low >= i.Low || w.High <= i.High {
		t.Errorf("the watched interval %+v is not wider", w)
	}
}

func TestPairedVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		deltas []float64
		want   Support
		tied   bool
	}{
		"clear":          {[]float64{.3, .4, .3, .4, .3, .4}, Supported, false},
		"too few":        {[]float64{.3, .4, .3, .4, .3}, Inconclusive, false},
		"no spread":      {slices.Repeat([]float64{0.9 - 0.7}, 1000), Inconclusive, false},
		"on the margin":  {slices.Repeat([]float64{0.72 - 0.7, 0.32 - 0.3}, 3), Inconclusive, false},
		"real but small": {[]float64{.01, .011, .01, .011, .01, .011}, Equivalent, true},
		"noisy":          {[]float64{.5, -.5, .5, -.5, .5, -.5}, Inconclusive, true},
	} {
		if p := pairedOf(c.deltas...); p.Verdict(p.Interval()) != c.want || p.Tied() != c.tied {
			t.Errorf("%s: %s, tied %t", name, p.Verdict(p.Interval()), p.Tied())
		}
	}
}

func TestEffectWords(t *testing.T) {
	for d, want := range map[float64]string{0.19: "negligible", 0.2: "small", -0.5: "medium", 0.79: "medium", 0.8: "large"} {
		if got := EffectWord(d); got != want {
			t.Errorf("%g is %s, want %s", d, got, want)
		}
	}
}
