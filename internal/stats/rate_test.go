package stats_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/turnout-gateway/turnout/internal/stats"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestDifferenceOfRates(t *testing.T) {
	boundary := stats.Boundary(400, 20, 0.05/3)
	near(t, "boundary", boundary, 11.795, 0.001)
	d := stats.RateInterval(16.0/400, 400, boundary).Minus(stats.RateInterval(76.0/7600, 7600, boundary))
	near(t, "lower bound", d.Low, 0.00450, 0.00001)
}

func TestRateIntervalAtTheEnds(t *testing.T) {
	// With no failure in n trials, 2n·KL is -2n·ln(1-q).
	want := 1 - math.Exp(-10.0/200)
	none, all := stats.RateInterval(0, 100, 10), stats.RateInterval(1, 100, 10)
	near(t, "low of none", none.Low, 0, 0)
	near(t, "high of none", none.High, want, 1e-6)
	near(t, "low of all", all.Low, 1-want, 1e-6)
	near(t, "high of all", all.High, 1, 0)
}

func TestRateBoundsLieOnTheBoundary(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		n := math.Ceil(math.Pow(10, 0.5+8*random.Float64()))
		p := math.Floor(math.Pow(n-1, random.Float64())) / n
		i := stats.RateInterval(p, n, 10)
		for _, q := range []float64{i.Low, i.High} {
			near(t, "2n·KL", 2*n*(p*math.Log(p/q)+(1-p)*math.Log((1-p)/(1-q))), 10, 0.001)
		}
		if i.Low >= p || i.High <= p {
			t.Fatalf("%+v for %v trials", i, n)
		}
	}
}

func TestFewObservationsDoNotBoundAQuantile(t *testing.T) {
	if few := stats.LevelInterval(0.95, 50, 10); few.High != 1 || few.Low <= 0 {
		t.Errorf("50 observations give %+v, want only a lower bound", few)
	}
	if many := stats.LevelInterval(0.95, 5000, 10); many.High > 0.96 || many.Low < 0.939 {
		t.Errorf("5000 observations give %+v", many)
	}
}

func TestDesignEffect(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var trials stats.Trials
	for range 20_000 {
		b := random.IntN(stats.Buckets)
		trials.N[b]++
		if random.Float64() < 0.1 {
			trials.X[b]++
		}
	}
	near(t, "effect of independent trials", trials.DesignEffect(), 1, 0.4)
	trials.N[0], trials.X[0] = trials.N[0]+1000, trials.X[0]+1000
	if effect := trials.DesignEffect(); effect < 100 {
		t.Errorf("one entity with a third of the failures gives an effect of only %v", effect)
	}
	near(t, "effect of one bucket", (&stats.Trials{N: [stats.Buckets]float64{9}, X: [stats.Buckets]float64{3}}).DesignEffect(), 0, 0)
}

func TestConcentration(t *testing.T) {
	near(t, "no data", stats.Concentration(0, 0, 0), 1, 0)
	near(t, "coin flips", stats.Concentration(1000, 500, 500), 1, 0.01)
	// A mean of 0.5 with a deviation of 0.1 has a 25th of a coin's variance.
	near(t, "scores", stats.Concentration(10_000, 5000, 2600), 25, 0.5)
}

func TestCompare(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	sample := func(mean float64, n int) *stats.Sample {
		s := &stats.Sample{R: float64(n)}
		for range n {
			b, y := random.IntN(stats.Buckets), mean+random.NormFloat64()
			s.W[b]++
			s.S[b] += y
			s.Q += y * y
		}
		return s
	}
	d := stats.Compare(sample(10.1, 5000), sample(10, 5000))
	near(t, "difference", d.Estimate, 0.1, 0.06)
	near(t, "variance", d.Variance, 2.0/5000, 0.0002)
	near(t, "the bound at the p-value", d.Interval(stats.Boundary(d.N, 500, d.PValue(500))).Low, 0, 1e-9)
	if alone := stats.Compare(sample(10, 1), sample(0, 100)); !math.IsInf(alone.Variance, 1) || alone.PValue(500) != 1 {
		t.Errorf("a single observation gives %+v", alone)
	}
}
