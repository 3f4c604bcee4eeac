package simulate

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"
)

// Unless told how many runs to make, a simulation makes batches of them until
// it has enough or has done some seconds of work. Counting work, not time,
// keeps the result the same on every machine.
const (
	batchRuns  = 10
	enoughRuns = 1000
	enoughWork = 30_000_000
)

// repeat plays the scenario's runs on every core. A run returns its result and its work in requests.
func repeat[T any](ctx context.Context, s *Scenario, play func(context.Context, *world) (T, int, error)) ([]T, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	var results []T
	for work := 0; ; {
		first, size := len(results), s.Runs
		if size == 0 {
			size = batchRuns
		}
		results = append(results, make([]T, size)...)
		spent := make([]int, size)
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i := range size {
			group.Go(func() (err error) {
				results[first+i], spent[i], err = play(ctx, newWorld(s, first+i))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for _, n := range spent {
			work += n
		}
		if s.Runs > 0 || len(results) >= enoughRuns || work >= enoughWork {
			return results, nil
		}
	}
}

// Spread describes a figure over runs.
type Spread struct {
	Mean   float64 `json:"mean"`
	Median float64 `json:"median"`
	P90    float64 `json:"p90"`
}

// spreadOf returns nil for no values.
func spreadOf(values []float64) *Spread {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	return &Spread{
		Mean:   stat.Mean(values, nil),
		Median: stat.Quantile(0.5, stat.Empirical, values, nil),
		P90:    stat.Quantile(0.9, stat.Empirical, values, nil),
	}
}
