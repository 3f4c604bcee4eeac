package proxy

import (
	"errors"
	"net/http"
	"time"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// forward sends the request, to the control as well if the candidate fails and
// the split allows, and returns once there is an answer's head to pass on.
func (x *exchange) forward() error {
	x.begun = true
	err := x.send(x.record.Time)
	if failure := x.refusedBy(err); failure != 0 && x.fallBack() {
		x.record.Failure = failure
		err = x.send(time.Now())
	}
	if err != nil {
		x.end(err)
		return err
	}
	header := x.call.Header
	x.record.Status, x.record.FirstByte = header.StatusCode(), x.elapsed()
	x.reading = true
	x.reader.Reset(protocol.Reading{
		API:         x.api,
		Strict:      x.strict(),
		ContentType: header.ContentType(),
		Encoding:    header.ContentEncoding(),
		HideUsage:   x.rewritten.HideUsage,
		Keep:        x.wantsAnswer(),
	})
	if x.reader.Streaming() {
		x.forgetRequest()
	}
	return nil
}

func (x *exchange) send(now time.Time) error {
	if !x.takeShare() {
		return upstream.ErrOverShare
	}
	t := x.target
	line := upstream.Target{Method: x.in.Method, Path: x.rawPath, Query: x.rawQuery, Anonymous: !t.trusted}
	if t.path != nil {
		line.Path = t.path
	}
	x.call.Head = x.appendHeaders(t.backend.AppendHead(x.call.Head[:0], line))
	if x.call.Body = x.body; x.rewritten.Changed {
		x.call.Body = x.rewritten.Body
	}
	err := t.backend.Send(&x.call, now)
	if err == nil && x.call.Header.StatusCode() == http.StatusSwitchingProtocols && !x.websocket {
		x.call.Close(now)
		return upstream.ErrNotHTTP
	}
	return err
}

// refusedBy returns how the backend failed, if in a way that another might not.
func (x *exchange) refusedBy(err error) split.Failure {
	if err != nil {
		return failureOf(err)
	}
	if status := x.call.Header.StatusCode(); status >= 500 || status == http.StatusTooManyRequests {
		return split.BadStatus
	}
	return 0
}

// failureOf returns 0 unless the error is the backend's doing.
func failureOf(err error) split.Failure {
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		return failure.Failure
	}
	return 0
}

// fallBack turns the exchange to the control, and reports whether it could.
func (x *exchange) fallBack() bool {
	r := x.route
	if r == nil || !r.Spec.Fallback || x.record.Arm == r.Plan.Control || x.record.Reason == split.ReasonShadow || x.record.Reason == split.ReasonForced {
		return false
	}
	control := &r.targets[r.Plan.Control]
	if control.backend.Origin != x.target.backend.Origin && x.stateful() {
		return false
	}
	rewritten, err := x.rewrite(control)
	if err != nil {
		return false
	}
	x.call.Close(time.Now())
	x.target, x.rewritten, x.record.ServedBy = control, rewritten, r.Plan.Control
	return true
}

// strict reports whether the answer must follow an LLM API to its ending.
func (x *exchange) strict() bool {
	return x.target.backend.Spec.Protocol.IsLLM() && x.record.Status == http.StatusOK
}

func (x *exchange) wantsAnswer() bool {
	r := x.route
	return x.counted() && (x.target.arm.Schema != nil || x.judged || x.pair != nil || r.Spec.RecordBodies ||
		r.answer.place == split.InBody || r.confidence.place == split.InBody)
}

// elapsed is never 0, which in a record means "did not happen".
func (x *exchange) elapsed() time.Duration { return max(time.Since(x.record.Time), 1) }
