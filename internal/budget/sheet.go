package budget

import (
	"math"
	"time"
)

// money is billionths of a dollar, so that sums are exact.
type money int64

// maxMoney leaves room to add amounts without overflow.
const maxMoney money = 1e17

func fromUSD(usd float64) money {
	if math.IsNaN(usd) {
		return maxMoney
	}
	return money(math.Round(min(max(usd*1e9, 0), float64(maxMoney))))
}

func (m money) usd() float64 { return float64(m) / 1e9 }

const (
	// A replica with a slice writes its line every heartbeat. After deadAfter
	// of silence, all of its slice counts as spent.
	heartbeat = 5 * time.Second
	deadAfter = 3 * heartbeat
)

// sheet is the stored form of a budget: a line for each process that drew on
// it. Lines hold totals, not changes, so writing one twice does no harm.
type sheet map[string]line

type line struct {
	// Leased is all that the process has spent or may spend.
	Leased money `json:"leased"`
	Spent  money `json:"spent"`
	// Needs is the size of the smallest of its recent requests.
	Needs money `json:"needs,omitempty"`
	// Starved is the time of its last request, when that would fit but for the
	// others' slices. Those who have been idle for longer hand theirs back.
	Starved int64 `json:"starved,omitempty"`
	// Written and Starved are in Unix milliseconds.
	Written int64 `json:"written"`
}

func (l line) silence(now time.Time) time.Duration { return now.Sub(time.UnixMilli(l.Written)) }

// others sums up the lines of all but one holder.
type others struct {
	leased, spent, needs money
	starved              int64
}

func (s sheet) without(holder string, now time.Time) others {
	var o others
	for name, l := range s {
		if name == holder {
			continue
		}
		alive := l.silence(now) < deadAfter
		if !alive {
			l.Spent = l.Leased
		}
		o.leased, o.spent = min(o.leased+l.Leased, maxMoney), min(o.spent+l.Spent, maxMoney)
		if alive {
			o.needs, o.starved = leastPositive(o.needs, l.Needs), max(o.starved, l.Starved)
		}
	}
	return o
}

func leastPositive(a, b money) money {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
