package split

import (
	"encoding/json"
	"time"
)

// Outcome is how a request ended.
type Outcome uint8

// The outcomes. Their numbers are stored.
const (
	Success Outcome = iota + 1
	Error
	Cancelled
)

func (o Outcome) String() string {
	return [...]string{"", "success", "error", "cancelled"}[o]
}

// Failure says which kind of error a backend made.
type Failure uint8

// The failures. Their numbers are stored.
const (
	BadStatus     Failure = iota + 1 // a status from 400 up
	NoConnection                     // refused, reset or closed before an answer
	TimedOut                         // no first byte, or an idle answer
	CutShort                         // the answer broke off or lacks its ending
	ErrorEvent                       // an error inside a 200
	InvalidAnswer                    // not HTTP, or fails the schema
	Overloaded                       // the backend has max_connections calls in flight
)

func (f Failure) String() string {
	return [...]string{"", "status", "connection", "timeout", "cut_stream", "error_event", "invalid_answer", "overloaded"}[f]
}

// Reason says why a request went to its variant. A rule gives "rule NAME".
type Reason string

// The reasons, beside the name of the strategy that drew the variant.
const (
	ReasonSticky    Reason = "sticky"                  // a stored claim
	ReasonStoreAway Reason = "hash: store unavailable" // the claim could not be read in time
	ReasonNoRule    Reason = "no rule matched"
	ReasonForced    Reason = "forced" // by an admin; enters no statistic
	ReasonShadow    Reason = "shadow" // a copy; enters only the shadow figures
)

// Agreement says whether a shadow's answer equalled the live one.
type Agreement uint8

// The agreements. Zero means that there was nothing to compare.
const (
	Agrees Agreement = iota + 1
	Disagrees
)

// Serial numbers a prediction within the process that routed it.
type Serial struct {
	Writer, Seq uint64
}

// MaxPlainAnswer is the longest answer stored without record_bodies, in bytes.
const MaxPlainAnswer = 64

// Prediction is the record of one routed request. Its slices are borrowed:
// whoever keeps one copies it.
type Prediction struct {
	Serial Serial
	Time   time.Time // of arrival
	Plan   *Plan
	Odds   *Odds
	// Arm was assigned and ServedBy answered. Both index Plan.Arms, and they
	// differ only after a fallback.
	Arm, ServedBy int
	Reason        Reason
	Entity        []byte
	// ByEntity is set when the entity determined the variant, so that its
	// requests are not independent.
	ByEntity bool
	// Drawn is set when this request made a new random assignment: always
	// without stickiness, and else when it made the entity's claim.
	Drawn   bool
	Context []float64 // the features that LinUCB saw

	Outcome Outcome
	Failure Failure // of the assigned variant, also after a fallback
	Status  int     // as the client saw it; 0 if it saw none
	Latency time.Duration
	// FirstByte and FirstToken count from Time, and are 0 when there was none.
	FirstByte, FirstToken time.Duration
	Usage                 Usage // of ServedBy
	Cost                  float64
	CostKnown             bool

	// Answer is the whole JSON value at the split's prediction source. Without
	// RecordBodies, one over MaxPlainAnswer is stored only as digests.
	Answer          []byte
	Confidence      float64
	ConfidenceKnown bool

	// RecordBodies allows storing Request, Response and a long Answer.
	RecordBodies      bool
	Request, Response []byte

	// ShadowOf is the live prediction that a shadow copy is paired with, which
	// has the same Time.
	ShadowOf  Serial
	Agreement Agreement
}

// Variant returns the name of the assigned variant.
func (p *Prediction) Variant() string { return p.Plan.Arms[p.Arm].Name }

// FellBack reports whether the control answered in place of the assigned variant.
func (p *Prediction) FellBack() bool { return p.Arm != p.ServedBy }

// Feedback is what is known of a prediction's worth. Nil means not given.
type Feedback struct {
	Reward *float64
	Label  json.RawMessage
	// Accuracy is the share of the answer's rows that equal the label's.
	Accuracy *float64
	// Judged marks a reward from the LLM judge, which an application's outranks.
	Judged bool
	// LiveReward is the judge's score of the live answer paired with a shadow's.
	LiveReward *float64
}
