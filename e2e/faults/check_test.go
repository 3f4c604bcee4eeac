package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The times that the gateway promises, or is configured with.
const (
	tick           = 200 * time.Millisecond
	backendTimeout = time.Second
	maxDelay       = 100 * time.Millisecond
	storedWithin   = 250 * time.Millisecond
	countedWithin  = time.Second
)

// verdict is the promises that a history breaks.
type verdict struct {
	*history
	broken map[string][]string
	// judged counts the cases to which each promise applied, unexcused.
	judged map[string]int
}

func check(h *history) *verdict {
	v := &verdict{history: h, broken: map[string][]string{}, judged: map[string]int{}}
	visits := map[string][]*request{}
	for _, r := range h.requests {
		v.checkAnswer(r)
		v.checkDeliveries(r)
		v.checkOverride(r)
		v.checkPrediction(r)
		v.checkFeedback(r)
		if r.id != "" {
			visits[r.split+r.entity] = append(visits[r.split+r.entity], r)
		}
	}
	for _, ofEntity := range visits {
		v.checkStickiness(ofEntity)
	}
	for i := range h.audits {
		v.checkCounters(i)
		v.checkSettings(h.audits[i])
	}
	for output := range h.outputs {
		_, leak, found := strings.Cut(output, "SECRET")
		v.expect("secrets", !found, "an output holds SECRET%.60s", leak)
	}
	return v
}

func (v *verdict) expect(promise string, kept bool, format string, args ...any) {
	v.judged[promise]++
	if !kept {
		v.broken[promise] = append(v.broken[promise], fmt.Sprintf(format, args...))
	}
}

func (v *verdict) checkAnswer(r *request) {
	took := r.to - r.from
	if !r.failed {
		v.expect("whole answers", r.answer == strings.Join(answerTo(r.name, r.split == chat), ""), "%v looks complete with %q", r, r.answer)
	}
	turnedAway := len(r.deliveries) == 0 && v.befell(r.replica, r.span, stopped)
	if r.spoiled() || turnedAway || v.befell(r.replica, r.span, killed) {
		return
	}
	// On a busy machine a sound backend can time out. That is for the next check to judge.
	v.expect("no failure", !r.failed || took >= backendTimeout, "%v failed: %s", r, r.answer)
	if !slices.ContainsFunc(r.deliveries, func(d delivery) bool { return d.conduct == trickles }) {
		v.expect("no delay", took <= maxDelay+v.slack, "%v was slow", r)
	}
}

func (v *verdict) checkDeliveries(r *request) {
	d := r.deliveries
	fellBack := r.split == trio && len(d) == 2 && d[0].backend != d[1].backend &&
		(r.to-r.from >= backendTimeout || d[0].backend != controlBackend && d[0].conduct.spoils())
	v.expect("one delivery", len(d) <= 1 || fellBack, "%v was repeated", r)
	for _, d := range d {
		v.expect("invalid file", d.edition != invalidEdition, "%v followed a file that was invalid", r)
	}
}

// lastChange returns the change of a split that was begun last before a time.
func (v *verdict) lastChange(split string, before time.Duration) (change, bool) {
	for _, c := range slices.Backward(v.changes) {
		if c.split == split && c.from < before {
			// Redis may lose it in a failover, and the replicas that could restore it may die.
			lost := v.find(span{c.to, c.to}, failedOver)
			return c, len(lost) == 0 || len(v.find(span{c.to, lost[0].to + v.slack}, killed, stopped)) == 0
		}
	}
	return change{}, false
}

func (v *verdict) checkOverride(r *request) {
	c, ok := v.lastChange(r.split, r.to)
	if !ok || c.to > r.from || len(c.bars) == 0 || r.failed {
		return
	}
	known := r.replica == c.replica
	since := span{c.to, r.from}
	for _, f := range v.find(span{c.to, r.to}, killed, stopped) {
		if f.replica == r.replica { // during an outage it starts from its file
			since.from = f.to
			known = !slices.ContainsFunc(v.faults, func(outage fault) bool { return outage.kind.outage() && outage.overlaps(f.span) }) && f.from > c.to
		}
	}
	if known || v.hadTime(since, 2*tick) {
		v.expect("overrides", !slices.Contains(c.bars, r.variant), "%v ignored %s at %v", r, c.path, c.span)
	}
}

// mayBeLost reports whether a fault excuses the loss of what a replica had to
// store after a request.
func (v *verdict) mayBeLost(r *request, until time.Duration) bool {
	for _, f := range v.find(span{r.from, until}, killed, failedOver) {
		switch mine := f.replica == r.replica; {
		case v.hadTime(span{r.to, f.from}, storedWithin):
		case f.kind == failedOver:
			return true
		case mine && f.kind == killed && !v.overtaken(r, f.from):
			return true
		}
	}
	return false
}

// overtaken reports whether a later request of the same process was stored.
func (v *verdict) overtaken(r *request, death time.Duration) bool {
	return slices.ContainsFunc(v.requests, func(later *request) bool {
		return later.replica == r.replica && later.stored != nil && later.from > r.to+v.slack && later.to < death
	})
}

// wiped reports whether Redis was emptied between a request and its audit.
func (v *verdict) wiped(r *request) bool {
	return len(v.find(span{r.from, v.audits[r.auditedBy].at}, flushed)) > 0
}

func (v *verdict) checkPrediction(r *request) {
	switch {
	case r.stored != nil:
		v.expect("predictions", r.copies == 1, "%v is stored %d times", r, r.copies)
		spoiled := len(r.deliveries) == 1 && r.spoiled()
		v.expect("outcomes", !spoiled || r.stored.Outcome != "success", "%v is recorded as a success", r)
	case r.id != "" && !v.wiped(r) && !v.mayBeLost(r, v.audits[r.auditedBy].at):
		v.expect("predictions", false, "%v is not stored", r)
	}
}

func (v *verdict) checkFeedback(r *request) {
	if len(r.feedback) == 0 || r.stored == nil {
		return
	}
	last := r.feedback[len(r.feedback)-1]
	v.expect("feedback taken", last.status == http.StatusOK, "feedback at %v on %v got %d", last.span, r, last.status)
	if last.status == http.StatusOK && len(v.find(last.span, failedOver)) == 0 && !v.wiped(r) {
		v.expect("feedback kept", r.stored.Reward != nil && *r.stored.Reward == last.reward, "%v lacks its reward of %v", r, last.span)
	}
}

// checkStickiness takes the requests of one entity to one split, as they began.
func (v *verdict) checkStickiness(visits []*request) {
	for i, r := range visits {
		for _, earlier := range visits[:i] {
			if v.binds(earlier, r, visits) {
				v.expect("stickiness", r.variant == earlier.variant, "%v moved since %v", r, earlier)
			}
		}
	}
}

// claimed reports whether the store had a say in a request's variant.
func (r *request) claimed() bool {
	return r.stored != nil && !strings.HasPrefix(r.stored.Reason, "hash")
}

// binds reports whether r must get the variant that an earlier request got.
func (v *verdict) binds(earlier, r *request, visits []*request) bool {
	switch {
	case r.split == even:
		return true // its weights never change, so the hash alone must do
	case r.split != shop || !earlier.claimed() || earlier.to > r.from:
		return false
	case r.replica == earlier.replica && v.lived(r.replica, span{earlier.from, r.to}):
		// What a process has cached gives way only to another replica's claim.
		rival := func(q *request) bool { return q.replica != r.replica && q.variant == r.variant && q.from < r.to }
		if !slices.ContainsFunc(visits, rival) {
			return true
		}
	case !r.claimed():
		return false
	}
	// The store may have lost the claim, and a replica without it made another.
	first := visits[slices.IndexFunc(visits, func(q *request) bool { return q.claimed() })]
	for _, f := range v.find(span{visits[0].from, r.to}, failedOver, flushed, killed) {
		young := !v.hadTime(span{first.to, f.from}, storedWithin)
		if f.kind == flushed && !v.allCached(visits, f) || young && (f.kind == failedOver || f.kind == killed && v.size == 1) {
			return false
		}
	}
	return true
}

// allCached reports whether every process knew the entity's claim when f began.
func (v *verdict) allCached(visits []*request, f fault) bool {
	knowing := map[int]bool{}
	for _, r := range visits {
		if r.claimed() && r.to < f.from && v.lived(r.replica, span{r.from, f.to}) {
			knowing[r.replica] = true
		}
	}
	return len(knowing) == v.size
}

// checkCounters judges what the counters gained since the audit before.
func (v *verdict) checkCounters(i int) {
	now, before := v.audits[i], audit{counters: []map[string]counters{nil}}
	if i > 0 {
		before = v.audits[i-1]
	}
	flushes := v.find(span{before.at, now.at}, flushed)
	for split, total := range now.counters[0] {
		for replica, others := range now.counters {
			v.expect("counts", others[split] == total, "%s has %+v on replica 0 and %+v on %d", split, total, others[split], replica)
		}
		gained := total.minus(before.counters[0][split])
		least, most := v.countable(i, split, flushes)
		v.expect("counts", least.requests <= gained.requests && gained.requests <= most.requests && least.rewards <= gained.rewards && gained.rewards <= most.rewards,
			"by audit %d, %s gained %+v, which is not from %+v to %+v", i, split, gained, least, most)
		if logged := now.logged[split].minus(before.logged[split]); len(flushes) == 0 {
			v.expect("counts", gained == logged, "by audit %d, %s gained %+v, but its log %+v", i, split, gained, logged)
		}
	}
}

// countable bounds the requests and rewards that one audit can find new. A flush
// takes the predictions, and of the counts only those that were on their way.
func (v *verdict) countable(audit int, split string, flushes []fault) (least, most counters) {
	for _, r := range v.requests {
		if r.auditedBy != audit || r.split != split || r.id == "" && !r.failed {
			continue
		}
		counted := func(at time.Duration) bool {
			return r.id != "" && len(flushes) > 0 && v.hadTime(span{at, flushes[0].from}, countedWithin)
		}
		most.requests++
		if r.stored != nil || counted(r.to) {
			least.requests++
		}
		if len(r.feedback) > 0 {
			most.rewards++
			if f := r.feedback[0]; f.status == http.StatusOK && counted(f.to) && r.to-r.from < backendTimeout && !r.spoiled() {
				least.rewards++
			}
		}
	}
	return least, most
}

func (v *verdict) checkSettings(a audit) {
	for replica, splits := range a.splits {
		for split, form := range splits {
			if c, ok := v.lastChange(split, a.at); ok && c.field != "" {
				got := gjson.Get(form, c.field).String()
				v.expect("admin changes", got == c.value, "at %v, replica %d has %s = %s despite %s %s at %v", a.at, replica, c.field, got, c.path, c.body, c.span)
			}
		}
	}
}
