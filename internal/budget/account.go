package budget

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const (
	// standingShare of a budget stays leased by an idle replica, so that its
	// next request need not be turned away.
	standingShare = 50
	// idleAfter is how long a replica keeps a slice that another is starved for.
	idleAfter = 500 * time.Millisecond
)

// account is this process's part of one budget, under Budgets.mu.
type account struct {
	limit   Limit
	holder  string
	retired bool

	key     string // of the sheet, with the day if it is daily
	sheet   sheet  // as last read or written; nil before that
	planned sheet

	leased, spent, reserved money
	slice                   money // what was free after the last lease

	sizes   [16]money // of the latest requests, granted or not
	asks    int
	planAsk int   // asks at the last plan
	refused money // since the last lease
	active  time.Time
}

func (a *account) free() money { return a.leased - a.spent - a.reserved }

// note records a request of this size, which fits or not.
func (a *account) note(amount money) (fits bool) {
	a.sizes[a.asks%len(a.sizes)] = amount
	a.asks++
	if fits = amount <= a.free() && !a.retired; !fits {
		a.refused = min(a.refused+amount, maxMoney)
	}
	return fits
}

func (a *account) needs() (least money) {
	for _, size := range a.sizes {
		least = leastPositive(least, size)
	}
	return least
}

// turnPage moves a daily account to now's day. Calls in flight are charged to
// the day on which they end.
func (a *account) turnPage(replica string, now time.Time) {
	key := a.limit.Key
	if a.limit.Daily {
		key += "/" + now.UTC().Format(time.DateOnly)
	}
	if key == a.key {
		return
	}
	if a.key != "" {
		a.sheet, a.leased, a.spent = nil, 0, 0
	}
	// A name of its own, so that no line is ever taken up again from zero.
	a.key, a.holder = key, replica+"/"+rand.Text()[:8]
}

// plan works out this process's next line on the stored sheet, and returns the
// sheet if it has to be written. A slice shrinks at once, but grows only in
// adopt, when the store has it.
func (a *account) plan(stored []byte, now time.Time) ([]byte, error) {
	next := sheet{}
	if len(stored) > 0 {
		if err := json.Unmarshal(stored, &next); err != nil {
			return nil, fmt.Errorf("read budget %s: %w", a.key, err)
		}
	}
	restored := false
	for holder, l := range a.sheet {
		if l.Written > next[holder].Written { // the store has lost it
			next[holder], restored = l, true
		}
	}
	if a.asks != a.planAsk {
		a.planAsk, a.active = a.asks, now
	}
	last := next[a.holder]
	mine := a.nextLine(next.without(a.holder, now), now)
	mine.Written = last.Written
	a.leased, a.planned = min(a.leased, mine.Leased), next
	if mine == last && !restored && (last.silence(now) < heartbeat || mine.Leased == mine.Spent && mine.Starved == 0) {
		return nil, nil
	}
	mine.Written = max(now.UnixMilli(), last.Written+1)
	next[a.holder] = mine
	return json.Marshal(next)
}

func (a *account) nextLine(o others, now time.Time) line {
	limit, used := fromUSD(a.limit.USD), a.spent+a.reserved
	mine := line{Leased: used, Spent: a.spent, Needs: a.needs()}
	if a.retired || o.starved > max(0, a.active.UnixMilli()) && now.Sub(a.active) > idleAfter {
		return mine
	}
	available := max(0, limit-o.leased-used)
	var largest money // of the recent requests that can be paid for
	for _, size := range a.sizes {
		if size <= available {
			largest = max(largest, size)
		}
	}
	if slices.ContainsFunc(a.sizes[:], func(size money) bool { return size > available && size <= limit-o.spent-used }) {
		mine.Starved = a.active.UnixMilli()
	}
	if largest == 0 && mine.Needs > 0 {
		return mine // a crumb is of more use pooled with the others'
	}
	demand := a.spent - a.sheet[a.holder].Spent + a.refused
	wanted := max(limit/standingShare, 2*demand, a.reserved, 2*largest)
	mine.Leased += max(min(wanted, available/2), largest)
	return mine
}

// adopt takes up the planned sheet, now that the store has it.
func (a *account) adopt() {
	a.sheet, a.leased, a.refused = a.planned, a.planned[a.holder].Leased, 0
	a.slice = a.free()
}

// closed reports whether the store has the last word of a retired account.
func (a *account) closed() bool {
	mine := a.sheet[a.holder]
	return a.reserved == 0 && mine.Spent == a.spent && mine.Leased == a.spent
}
