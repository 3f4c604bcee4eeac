package tally

import (
	"maps"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// TotalsKey names the sheet of a split's totals since its creation.
func TotalsKey(splitID string) Key { return Key("totals/" + splitID) }

// The first byte of a row's name in the totals.
const (
	liveRows   = "v"
	shadowRows = "s"
)

// armName spells an arm within a row's name. Neither part contains a NUL.
func armName(arm split.Arm) string { return arm.Name + "\x00" + arm.Revision + "\x00" }

func (b *Book) postTotals(pg *page) {
	s := b.sheet(TotalsKey(pg.plan.SplitID))
	post := func(kind string, arms []armSums) {
		for i := range arms {
			a, prefix := &arms[i], kind+armName(pg.plan.Arms[i])
			a.post(s, prefix)
			s.row(prefix + partFirstByte).Merge(&a.firstByte)
			s.row(prefix + partFirstToken).Merge(&a.firstToken)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(pg.slots)) { // in order, so that rounding repeats
		post(liveRows, pg.slots[slot])
	}
	post(shadowRows, pg.shadows)
}

// Totals are a split's figures since its creation.
type Totals struct {
	Total    Metrics                 `json:"total" doc:"All live traffic, of every revision."`
	Variants map[string]Metrics      `json:"variants" doc:"Each variant's current revision."`
	Earlier  []RevisionMetrics       `json:"earlier_revisions" doc:"Replaced revisions and removed variants."`
	Best     map[split.Metric]string `json:"best" doc:"The variant with the best mean so far, by metric, unless two tie. Not a verdict."`
}

// RevisionMetrics are the figures of one revision of a variant.
type RevisionMetrics struct {
	Variant  string `json:"variant"`
	Revision string `json:"revision"`
	Metrics
}

// ReadTotals reads the sheet at [TotalsKey]. The arms are the split's current ones.
func ReadTotals(s *Sheet, arms []split.Arm) Totals {
	t := Totals{Variants: map[string]Metrics{}, Earlier: []RevisionMetrics{}}
	for _, arm := range arms {
		t.Variants[arm.Name] = ReadArm(s, arm)
	}
	var total armSums
	for _, arm := range countedArms(s) {
		total.collect(s, liveRows+armName(arm))
		if !slices.Contains(arms, arm) {
			t.Earlier = append(t.Earlier, RevisionMetrics{arm.Name, arm.Revision, ReadArm(s, arm)})
		}
	}
	t.Total, t.Best = total.metrics(), best(t.Variants, arms)
	return t
}

// ReadArm reads one revision's live traffic from the sheet at [TotalsKey].
func ReadArm(s *Sheet, arm split.Arm) Metrics {
	var a armSums
	a.collect(s, liveRows+armName(arm))
	return a.metrics()
}

func countedArms(s *Sheet) []split.Arm {
	var arms []split.Arm
	for _, name := range slices.Sorted(maps.Keys(s.rows)) {
		rest, live := strings.CutPrefix(name, liveRows)
		parts := strings.Split(rest, "\x00")
		if _, cells := s.rows[name].trimmed(); live && len(cells) > 0 && len(parts) == 3 && parts[2] == partSums {
			arms = append(arms, split.Arm{Name: parts[0], Revision: parts[1]})
		}
	}
	return arms
}

// best names nobody in a tie, or when no rival's mean is known. One that never
// succeeded is not fast or cheap.
func best(variants map[string]Metrics, arms []split.Arm) map[split.Metric]string {
	names := map[split.Metric]string{}
	for _, metric := range split.Metrics {
		var top *float64
		var known, unknown int
		for _, arm := range arms {
			m := variants[arm.Name]
			mean := m.Mean(metric)
			if m.Successes == 0 {
				continue
			}
			if mean == nil {
				unknown++
				continue
			}
			known++
			switch {
			case top != nil && *mean == *top:
				delete(names, metric)
			case top == nil || (*mean < *top) == metric.LowerIsBetter():
				top, names[metric] = mean, arm.Name
			}
		}
		if known == 1 && unknown > 0 {
			delete(names, metric)
		}
	}
	return names
}

// Shadow is what is known of the copies sent to a shadow variant.
type Shadow struct {
	Metrics
	Compared  int64    `json:"compared" doc:"Copies whose answer could be compared with the live one."`
	Agreement *float64 `json:"agreement" doc:"The share of those that equalled it."`
	// Pairs are for a verdict to be drawn from.
	Pairs JudgedPairs `json:"-"`
}

// JudgedPairs sums the judge's scores of shadow answers and their live ones.
// A delta is the shadow's score less the live one, and a win is one above 0.
type JudgedPairs struct {
	Count, Wins, Losses                int64
	LiveSum, DeltaSum, DeltaSquaredSum float64
}

// ReadShadow reads a shadow variant's figures from the sheet at [TotalsKey].
func ReadShadow(s *Sheet, arm split.Arm) Shadow {
	var a armSums
	a.collect(s, shadowRows+armName(arm))
	return Shadow{
		Metrics:   a.metrics(),
		Compared:  int64(a.sums[sumCompared]),
		Agreement: a.share(sumAgreed, sumCompared),
		Pairs: JudgedPairs{
			Count: int64(a.sums[sumPairs]), Wins: int64(a.sums[sumPairWins]), Losses: int64(a.sums[sumPairLosses]),
			LiveSum: a.sums[sumPairLive], DeltaSum: a.sums[sumPairDelta], DeltaSquaredSum: a.sums[sumPairDeltaSquared],
		},
	}
}
