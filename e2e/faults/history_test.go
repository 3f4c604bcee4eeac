package faults

import (
	"fmt"
	"slices"
	"time"
)

// span is a stretch of time, counted from the start of the run.
type span struct{ from, to time.Duration }

func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }

func (s span) String() string { return fmt.Sprintf("%.2f-%.2fs", s.from.Seconds(), s.to.Seconds()) }

// history is all that was done to a fleet and seen of it.
type history struct {
	size     int // of the fleet
	requests []*request
	faults   []fault
	changes  []change
	audits   []audit
	// outputs is every distinct admin answer and refusal, and the logs.
	outputs map[string]bool
	// slack is added to each promised time, for a machine that is busy.
	slack time.Duration
}

// request is one call to the traffic port.
type request struct {
	span
	name, split, entity string
	replica             int

	failed            bool
	answer            string // the body, or what went wrong
	variant, id       string
	deliveries        []delivery
	feedback          []feedback
	stored            *prediction // as an audit found it
	copies, auditedBy int         // how often, and which audit was the first that could
}

func (r *request) String() string {
	return fmt.Sprintf("request %s (%v, replica %d, %s of %s, variant %q, deliveries %v)", r.name, r.span, r.replica, r.entity, r.split, r.variant, r.deliveries)
}

func (r *request) spoiled() bool {
	return slices.ContainsFunc(r.deliveries, func(d delivery) bool { return d.conduct.spoils() })
}

// delivery is a request as a backend saw it.
type delivery struct {
	backend string
	conduct conduct
	edition string // of the file in force
}

// feedback is a reward that was sent until it got an answer other than 503.
type feedback struct {
	span   // of the last try
	reward float64
	status int
}

type kind string

const (
	killed      kind = "kill -9"
	stopped     kind = "graceful stop"
	reloaded    kind = "reload"
	misedited   kind = "invalid reload"
	clockJumped kind = "clock jump"

	restarted   kind = "Redis restart"
	frozen      kind = "Redis freeze"
	filled      kind = "Redis full"
	repliesLost kind = "lost replies"
	failedOver  kind = "failover"
	diskFilled  kind = "disk full"
	flushed     kind = "Redis flush"
)

// outage reports whether the store cannot be relied on during this fault.
func (k kind) outage() bool {
	return slices.Contains([]kind{restarted, frozen, filled, repliesLost, failedOver, diskFilled}, k)
}

// fault lasts until its victim serves again. A failover starts when replication stops.
type fault struct {
	span
	kind    kind
	replica int // for the faults of one process
}

func (f fault) String() string { return fmt.Sprintf("(%s, %d, %v)", f.kind, f.replica, f.span) }

// change is an admin call that was repeated until a replica acknowledged it.
type change struct {
	span
	replica int
	setting
}

func (c change) String() string {
	return fmt.Sprintf("(%s%s %s, %d, %v)", c.split, c.path, c.body, c.replica, c.span)
}

// setting is a state that an admin can put a split into.
type setting struct {
	split, method, path, body string
	// field is where the split's API form then shows value.
	field, value string
	// bars lists the variants that may not answer meanwhile.
	bars []string
}

// audit is what the fleet says when the traffic has paused and all is counted.
type audit struct {
	at time.Duration
	// splits has each replica's API forms, and counters its totals, by split.
	splits   []map[string]string
	counters []map[string]counters
	// logged is the same totals, taken from the prediction log.
	logged map[string]counters
}

type counters struct{ requests, rewards, rewardSum int64 }

func (c counters) minus(d counters) counters {
	return counters{c.requests - d.requests, c.rewards - d.rewards, c.rewardSum - d.rewardSum}
}

type prediction struct {
	ID      string   `json:"id"`
	Reason  string   `json:"reason"`
	Outcome string   `json:"outcome"`
	Reward  *float64 `json:"reward"`
}

// find returns the faults of some kinds that overlap s.
func (h *history) find(s span, kinds ...kind) []fault {
	var found []fault
	for _, f := range h.faults {
		if slices.Contains(kinds, f.kind) && f.overlaps(s) {
			found = append(found, f)
		}
	}
	return found
}

// befell reports whether a replica suffered one of these faults during s.
func (h *history) befell(replica int, s span, kinds ...kind) bool {
	return slices.ContainsFunc(h.find(s, kinds...), func(f fault) bool { return f.replica == replica })
}

// lived reports whether a replica was one process throughout s.
func (h *history) lived(replica int, s span) bool { return !h.befell(replica, s, killed, stopped) }

// hadTime reports whether s holds the promised time, and the slack, free of outages.
func (h *history) hadTime(s span, promised time.Duration) bool {
	for _, f := range h.faults { // outages follow each other, so they are in order
		if f.kind.outage() && f.overlaps(s) {
			if f.from-s.from >= promised+h.slack {
				return true
			}
			s.from = f.to
		}
	}
	return s.to-s.from >= promised+h.slack
}
