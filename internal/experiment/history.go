package experiment

import (
	"slices"
	"time"
)

// History is how the treatments' intervals moved, oldest first. It stays
// bounded by thinning itself evenly.
type History []Snapshot

const (
	maxHistory = 120
	minGap     = 2 * time.Second
)

// Snapshot is the primary metric at one moment.
type Snapshot struct {
	Time       time.Time           `json:"time"`
	Treatments []TreatmentSnapshot `json:"treatments"`
}

// TreatmentSnapshot is one treatment against the control at one moment.
type TreatmentSnapshot struct {
	Variant             string    `json:"variant"`
	SampleSize          int64     `json:"sample_size"`
	Difference          *float64  `json:"difference"`
	DifferenceInterval  []float64 `json:"difference_interval"`
	RelativeImprovement *float64  `json:"relative_improvement"`
	ImprovementInterval []float64 `json:"relative_improvement_interval"`
}

// SnapshotDue reports whether a snapshot should follow the one taken at last.
// They get rarer as the experiment ages.
func (d *Design) SnapshotDue(last, now time.Time) bool {
	return now.Sub(last) >= max(minGap, d.elapsed(now)/maxHistory)
}

// With returns the history with a snapshot of a at its end, unless a has no interval yet.
func (h History) With(a *Analysis, now time.Time) (longer History, added bool) {
	if !slices.ContainsFunc(a.Treatments, func(t VariantResult) bool { return t.DifferenceInterval != nil }) {
		return h, false
	}
	snapshot := Snapshot{Time: now}
	for _, t := range a.Treatments {
		snapshot.Treatments = append(snapshot.Treatments, TreatmentSnapshot{
			t.Variant, t.SampleSize, t.Difference, t.DifferenceInterval, t.RelativeImprovement, t.ImprovementInterval,
		})
	}
	h = append(slices.Clip(h), snapshot)
	if len(h) <= maxHistory {
		return h, true
	}
	hole := func(i int) time.Duration { return h[i+1].Time.Sub(h[i-1].Time) }
	least := 1
	for i := 2; i < len(h)-1; i++ {
		if hole(i) < hole(least) {
			least = i
		}
	}
	return slices.Delete(h, least, least+1), true
}
