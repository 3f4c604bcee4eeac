package tally

import (
	"fmt"
	"math"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// window reads a sheet without the predictions that may yet get feedback.
// Each is counted twice: in the sheet, and in a short-lived slot by its time.
// The sheet less the young slots is then a few reads, however old the sheet is.
type window struct {
	sheet Key
	wait  time.Duration
}

const (
	slotsPerWindow = 8
	// clockSkew is how far a reader's clock may lag behind the one that deletes slots.
	clockSkew = time.Minute
)

func (w window) seconds() int64 { return max(1, int64(w.wait/slotsPerWindow/time.Second)) }

func (w window) slot(t time.Time) int64 { return t.Unix() / w.seconds() }

func (w window) slotKey(slot int64) Key {
	end := time.Unix((slot+1)*w.seconds(), 0)
	return expiring(fmt.Sprintf("%s/%s/%d", w.sheet, split.Duration(w.wait), slot), end.Add(w.wait+clockSkew))
}

// keys lists the sheet, then the slots that are not wholly older than the wait.
func (w window) keys(now time.Time) []Key {
	keys := []Key{w.sheet}
	if w.wait > 0 {
		for slot := w.slot(now.Add(-w.wait)); slot <= w.slot(now)+1; slot++ {
			keys = append(keys, w.slotKey(slot))
		}
	}
	return keys
}

// mature takes the sheets of a window's keys and returns the first less the others.
func mature(sheets []*Sheet) *Sheet {
	if len(sheets) == 1 {
		return sheets[0]
	}
	old := &Sheet{}
	old.Add(sheets[0])
	for _, young := range sheets[1:] {
		old.addScaled(young, -1)
	}
	// What rounding leaves of a sum that is wholly young must not pass for data.
	for name, r := range old.rows {
		whole := sheets[0].read(name)
		for j, v := range r.cells {
			if math.Abs(v) < 1e-9*math.Abs(whole.At(r.from+j)) {
				r.cells[j] = 0
			}
		}
	}
	return old
}
