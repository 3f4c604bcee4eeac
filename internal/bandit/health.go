package bandit

import "github.com/turnout-gateway/turnout/internal/stats"

const (
	// failingRate is the share of failures beyond which a variant is failing.
	failingRate  = 0.5
	failingAlpha = 0.001
	// longestWindow keeps an undecided stretch from hiding a later outage.
	longestWindow = 2000
)

// health notices that a variant has died, which its lifetime figures would
// take as long to show as it had lived. It tests the latest outcomes until they
// prove the variant failing or working, and then starts over.
type health struct {
	start   stats.Trials // the totals when the current test began
	failing bool
}

func (h *health) observe(outcomes *stats.Trials) {
	var recent stats.Trials
	for b := range stats.Buckets {
		recent.N[b], recent.X[b] = outcomes.N[b]-h.start.N[b], outcomes.X[b]-h.start.X[b]
	}
	n, failures := recent.Totals()
	if n <= 0 || failures < 0 || failures > n { // nothing new, or the store lost its counters
		h.start = *outcomes
		return
	}
	rate := stats.RateInterval(failures/n, n/max(1, recent.DesignEffect()), stats.Boundary(n, 20, failingAlpha))
	decided := rate.Low > failingRate || rate.High < failingRate
	if decided {
		h.failing = rate.Low > failingRate
	}
	if decided || n > longestWindow {
		h.start = *outcomes
	}
}
