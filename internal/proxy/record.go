package proxy

import (
	"bytes"
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/telemetry"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// end settles the outcome, given what stopped the answer, if anything did.
func (x *exchange) end(err error) {
	p := &x.record
	x.ended, p.Latency = true, x.elapsed()
	if x.reading {
		x.result = x.reader.Result()
		p.Usage = x.result.Usage
	}
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		x.free = !failure.Sent
	}
	if p.Usage.Known {
		price, priced := x.target.backend.Price(x.rewritten.Model)
		p.Cost, p.CostKnown = price.Cost(p.Usage), priced
	}
	// SDKs hang up as soon as they have seen a stream's ending.
	if errors.Is(err, upstream.ErrCancelled) && x.sawEnding() {
		err = nil
	}
	if p.Failure == 0 { // else the assigned variant has already failed
		p.Failure = x.judgeAnswer(err)
	}
	switch {
	case p.Failure != 0:
		p.Outcome = split.Error
	case err != nil:
		p.Outcome = split.Cancelled
	default:
		p.Outcome = split.Success
	}
}

func (x *exchange) sawEnding() bool {
	return x.reading && x.reader.Streaming() && x.strict() && x.api.Generates() && x.result.Failure == 0
}

func (x *exchange) judgeAnswer(err error) split.Failure {
	switch status := x.record.Status; {
	case status >= http.StatusBadRequest:
		return split.BadStatus
	case x.result.Failure == split.ErrorEvent:
		return split.ErrorEvent
	case err != nil:
		return failureOf(err)
	case string(x.in.Method) == http.MethodHead || string(x.in.Method) == http.MethodOptions:
		return 0
	case x.result.Failure != 0:
		return x.result.Failure
	case x.counted() && x.target.arm.Schema != nil && !x.result.Unread && !x.target.arm.Schema.Accepts(x.result.Text):
		return split.InvalidAnswer
	}
	return 0
}

// finish is every exchange's last step, whatever became of it.
func (x *exchange) finish() {
	if x.begun && !x.ended {
		x.end(upstream.ErrCancelled)
	}
	x.report()
	// Only now, because the answer's last piece lies in the connection's buffer.
	x.call.Close(x.record.Time.Add(x.record.Latency))
	x.release()
}

// report hands the exchange to all who count it.
func (x *exchange) report() {
	p := &x.record
	if !x.begun {
		x.span.End(telemetry.Labels{}, &split.Prediction{Status: p.Status}, nil)
		return
	}
	x.settle()
	assigned := x.target
	if x.route != nil {
		assigned = &x.route.targets[p.Arm]
	}
	if x.counted() {
		x.readAnswer()
		x.share()
		x.Ledger.Record(p)
	}
	if x.route == nil || (x.counted() && p.Reason != split.ReasonForced) {
		assigned.series.Observe(p)
	}
	x.span.End(assigned.labels, p, x.id)
}

// settle charges the budget. A cost that is not known is taken to be the most it could be.
func (x *exchange) settle() {
	if x.purse == nil {
		return
	}
	spent := x.reserved
	switch p := &x.record; {
	case x.free:
		spent = 0
	case p.CostKnown && p.Failure != split.CutShort && p.Outcome != split.Cancelled:
		spent = p.Cost
	}
	x.purse.Settle(x.reserved, spent)
}

func (x *exchange) readAnswer() {
	r, p := x.route, &x.record
	if r.Spec.RecordBodies {
		p.RecordBodies, p.Request, p.Response = true, x.decodedBody(), x.result.Body
		if p.Response == nil {
			p.Response = x.result.Text
		}
	}
	if !x.reading || p.Status >= http.StatusBadRequest || (r.answer.place == "" && r.confidence.place == "") {
		return
	}
	x.response.Reset(x.result.Body)
	p.Answer = x.lookUp(r.answer)
	if c, err := strconv.ParseFloat(string(protocol.Text(x.lookUp(r.confidence))), 64); err == nil && !math.IsNaN(c) && !math.IsInf(c, 0) {
		p.Confidence, p.ConfidenceKnown = c, true
	}
}

// lookUp returns the JSON value at a source of the response, or nil.
func (x *exchange) lookUp(s answerSource) []byte {
	switch s.place {
	case split.InBody:
		return x.response.Get(s.path)
	case split.InHeader:
		if value := x.call.Header.Peek(s.name); len(value) > 0 {
			return protocol.Quote(string(value))
		}
	}
	return nil
}

// graded returns the answer for the judge, or nil if it is not one to grade.
func (x *exchange) graded() *Graded {
	if !x.judged || x.record.Outcome != split.Success || x.result.Unread || x.result.ToolCall || x.record.Status != http.StatusOK {
		return nil
	}
	return &Graded{PredictionID: string(x.id), Text: bytes.Clone(x.result.Text)}
}

func (x *exchange) sample(live, shadow *Graded) {
	x.Sampler(Sample{
		Plan: x.route.Plan, Rubric: x.route.Spec.Judge.Rubric, API: x.api,
		Request: bytes.Clone(x.decodedBody()), Live: *live, Shadow: shadow,
	})
}
