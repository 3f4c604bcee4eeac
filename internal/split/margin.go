package split

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Margin is how much worse than the control a candidate may be: an absolute
// amount ("100ms", "0.002") or a percentage of the control's ("20%").
type Margin string

// latencyFloorMS keeps a percentage of a very fast control above network jitter.
const latencyFloorMS = 25

// Allowance is a parsed [Margin]: a share of the control's value, and at least an amount.
type Allowance struct {
	Share, Least float64
}

// Over returns the margin that applies when the control measures the given
// value, which is NaN while it is unknown.
func (a Allowance) Over(control float64) float64 {
	if share := a.Share * control; share > a.Least {
		return share
	}
	return a.Least
}

// UnmarshalJSON takes a number as well as a string.
func (m *Margin) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*m = Margin(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(m))
}

// Milliseconds reads m as a margin on a time.
func (m Margin) Milliseconds() (Allowance, error) {
	if share, ok := m.share(); ok {
		return Allowance{Share: share, Least: latencyFloorMS}, nil
	}
	var d Duration
	if d.UnmarshalText([]byte(m)) != nil || d == 0 {
		return Allowance{}, fmt.Errorf("%q is not a margin: give a duration or a percentage above 0, as in 100ms or 20%%", string(m))
	}
	return Allowance{Least: float64(d) / float64(time.Millisecond)}, nil
}

// Dollars reads m as a margin on a cost.
func (m Margin) Dollars() (Allowance, error) {
	if share, ok := m.share(); ok {
		return Allowance{Share: share}, nil
	}
	usd, ok := positiveNumber(strings.TrimPrefix(string(m), "$"))
	if !ok {
		return Allowance{}, fmt.Errorf("%q is not a margin: give USD or a percentage above 0, as in 0.002 or 20%%", string(m))
	}
	return Allowance{Least: usd}, nil
}

func (m Margin) share() (float64, bool) {
	text, isPercentage := strings.CutSuffix(strings.TrimSpace(string(m)), "%")
	percent, ok := positiveNumber(text)
	return percent / 100, isPercentage && ok
}

func positiveNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && n > 0 && !math.IsInf(n, 1)
}
