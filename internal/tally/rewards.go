package tally

import "github.com/turnout-gateway/turnout/internal/split"

// rewardChange is what one event adds to a count of rewards, their sum and their squares.
type rewardChange struct{ n, sum, squares float64 }

// replaced takes out the reward before and puts in the one after. Where
// silence is zero, the prediction was counted when it finished.
func replaced(before, after *float64, silenceIsZero bool) (c rewardChange) {
	if before != nil {
		c = rewardChange{-1, -*before, -*before * *before}
	}
	if after != nil {
		c = rewardChange{c.n + 1, c.sum + *after, c.squares + *after**after}
	}
	if silenceIsZero {
		c.n = 0
	}
	return c
}

// rewardSheets finds the sheets of a window in which a prediction's reward is counted.
type rewardSheets struct {
	book   *Book
	window window
	bySlot map[int64][]*Sheet
}

func (r *rewardSheets) of(p *split.Prediction) []*Sheet {
	var slot int64
	if r.window.wait > 0 {
		slot = r.window.slot(p.Time)
	}
	sheets := r.bySlot[slot]
	if sheets == nil {
		sheets = []*Sheet{r.book.sheet(r.window.sheet)}
		if r.window.wait > 0 {
			sheets = append(sheets, r.book.sheet(r.window.slotKey(slot)))
		}
		r.bySlot[slot] = sheets
	}
	return sheets
}
