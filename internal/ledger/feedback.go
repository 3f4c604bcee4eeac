package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// MaxLabel is the longest label, in bytes of JSON.
const MaxLabel = 64 << 10

// ErrLongLabel refuses a label over MaxLabel.
var ErrLongLabel = &InvalidError{"label", fmt.Sprintf("is longer than %d KiB", MaxLabel>>10)}

// Submission is an application's feedback on one prediction.
type Submission struct {
	ID     string
	Reward *float64
	Label  json.RawMessage
}

// InvalidError is a bad value. It matches [ErrInvalid].
type InvalidError struct {
	Field, Problem string
}

func (e *InvalidError) Error() string { return e.Field + " " + e.Problem }

func (e *InvalidError) Unwrap() error { return ErrInvalid }

func (s *Submission) validate() error {
	switch {
	case strings.TrimSpace(s.ID) == "":
		return &InvalidError{"prediction_id", "is missing"}
	case s.Reward == nil && s.Label == nil:
		return &InvalidError{"reward", "or label is needed"}
	case s.Reward != nil && !(*s.Reward >= 0 && *s.Reward <= 1):
		return &InvalidError{"reward", fmt.Sprintf("must be from 0 to 1, not %g", *s.Reward)}
	case len(s.Label) > MaxLabel:
		return ErrLongLabel
	case s.Label != nil && (!json.Valid(s.Label) || !utf8.Valid(s.Label)):
		return &InvalidError{"label", "is not JSON in UTF-8"}
	}
	return nil
}

// Submit stores feedback and returns, for each submission, nil or why it was
// refused: [ErrInvalid], [ErrUnknown] or [ErrExpired]. The second error is the
// store's; then nothing is acknowledged, and sending all of it again is safe.
func (l *Ledger) Submit(ctx context.Context, submissions []Submission) ([]error, error) {
	return l.submit(ctx, submissions, split.Feedback{})
}

// Judge stores the judge's score as a prediction's reward, unless an application
// gives one. For a shadow copy, liveReward is the score of the live answer.
func (l *Ledger) Judge(ctx context.Context, id string, reward float64, liveReward *float64) error {
	refusals, err := l.submit(ctx, []Submission{{ID: id, Reward: &reward}}, split.Feedback{Judged: true, LiveReward: liveReward})
	if err != nil {
		return err
	}
	return refusals[0]
}

// submit takes the fields that a submission lacks from base.
func (l *Ledger) submit(ctx context.Context, submissions []Submission, base split.Feedback) ([]error, error) {
	ids := make([]sealedID, len(submissions))
	for i := range submissions {
		ids[i] = parseID(submissions[i].ID)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout+(slowTicks+2)*l.options.Interval)
	defer cancel()
	if err := l.meet(ctx, ids...); err != nil {
		return nil, err
	}
	refusals, since := make([]error, len(submissions)), l.Health().Since
	var call feedbackAppend
	for i, s := range submissions {
		var t ticket
		if refusals[i] = s.validate(); refusals[i] == nil {
			t, refusals[i] = l.admit(ids[i], since)
		}
		if refusals[i] == nil {
			call.data = appendArrival(call.data, arrival{t, s.over(base)})
			if t.serial.Writer == l.keys.own.writer && !base.Judged {
				call.newest = max(call.newest, t.second.Unix())
			}
		}
	}
	if err := l.journalFeedback(ctx, call); err != nil {
		return nil, err
	}
	for i, s := range submissions {
		if refusals[i] == nil && l.options.OnFeedback != nil {
			l.options.OnFeedback(s.ID, s.over(base))
		}
	}
	return refusals, nil
}

func (s *Submission) over(base split.Feedback) split.Feedback {
	base.Reward, base.Label = s.Reward, s.Label
	return base
}

// feedbackAppend is one caller's wait for the journal.
type feedbackAppend struct {
	data []byte
	// newest is the second of the latest of this replica's predictions in data.
	newest int64
	done   chan error
}

func (l *Ledger) journalFeedback(ctx context.Context, call feedbackAppend) error {
	if len(call.data) == 0 {
		return nil
	}
	call.done = make(chan error, 1)
	select {
	case l.appends <- call:
		return <-call.done
	case <-l.running.Done():
		return fmt.Errorf("%w: the gateway is stopping", store.ErrUnavailable)
	case <-ctx.Done():
		return store.Unavailable(ctx.Err())
	}
}

// appendFeedback commits together all the feedback that arrived during the last commit.
func (l *Ledger) appendFeedback() {
	// Numbered batches keep a write that timed out from landing after a later one.
	batch := store.Batch{Writer: l.name() + "-feedback"}
	for {
		select {
		case first := <-l.appends:
			runtime.Gosched() // on one core, the calls that are ready to run would else commit one by one
			calls, entry := l.gatherFeedback(first)
			batch.Seq++
			batch.Appends = []store.Append{{Log: journalLog, Value: entry}}
			err := l.flushSubjects(calls)
			if err == nil {
				err = l.commit(l.running, batch)
			}
			for _, call := range calls {
				call.done <- err
			}
		case <-l.running.Done():
			return
		}
	}
}

// flushSubjects stores the predictions that the feedback is about, since it
// would count for nothing if a kill took them.
func (l *Ledger) flushSubjects(calls []feedbackAppend) error {
	var newest int64
	for _, call := range calls {
		newest = max(newest, call.newest)
	}
	if !l.buffer.mayHold(newest) {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.running, storeTimeout)
	defer cancel()
	return l.flusher.flush(ctx)
}

func (l *Ledger) gatherFeedback(first feedbackAppend) ([]feedbackAppend, []byte) {
	calls, entry := []feedbackAppend{first}, append([]byte{format, feedbackEntry}, first.data...)
	for len(entry) < blockSize {
		select {
		case call := <-l.appends:
			calls, entry = append(calls, call), append(entry, call.data...)
		default:
			return calls, entry
		}
	}
	return calls, entry
}
