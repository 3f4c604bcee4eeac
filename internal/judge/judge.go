package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// DefaultRubric is used when nothing else says what a good answer is.
const DefaultRubric = "The answer is correct, complete and does what the request asks."

// Judge grades one answer at a time, so it knows neither whose answer that is
// nor any other to prefer by position. It is safe for concurrent use.
type Judge struct {
	caller
	model, rubric string
	forms         []requestForm
	form          atomic.Int32 // the last that the backend accepted
}

// Exhibit is what the judge is shown.
type Exhibit struct {
	Request  string `json:"request"`
	Expected string `json:"expected,omitempty"`
	Answer   string `json:"answer"`
}

// Grade is a judgement.
type Grade struct {
	Score     float64
	Reasoning string
}

// New returns the judge that spec describes, paying from purse.
func New(spec split.Judge, backends map[string]*upstream.Backend, purse Purse) (*Judge, error) {
	backend := backends[spec.Backend]
	if backend == nil {
		return nil, errors.New("no judge is configured")
	}
	if _, priced := backend.Price([]byte(spec.Model)); !priced {
		return nil, fmt.Errorf("the judge needs a price for %q under backends.%s.prices", spec.Model, spec.Backend)
	}
	j := &Judge{caller: caller{backend: backend, purse: purse}, model: spec.Model, rubric: cmp.Or(spec.Rubric, DefaultRubric), forms: openAIForms}
	if backend.Spec.Protocol == split.Anthropic {
		j.forms = anthropicForms
	}
	return j, nil
}

// Grade scores an answer from 0 to 1 by the rubric, or by the judge's own if that
// is empty. When the judge gives no readable score there is an error, never a guess.
func (j *Judge) Grade(ctx context.Context, rubric string, e Exhibit) (Grade, error) {
	request := call{path: chatPath, api: protocol.Chat, model: []byte(j.model)}
	if j.backend.Spec.Protocol == split.Anthropic {
		request.path, request.api = messagesPath, protocol.Messages
	}
	first := int(j.form.Load())
	for i := 0; ; i++ {
		form := (first + i) % len(j.forms)
		request.body = j.forms[form].body(request.api, j.model, cmp.Or(rubric, j.rubric), e)
		result, err := j.do(ctx, request)
		if isRefusedForm(err) && i+1 < len(j.forms) {
			continue
		}
		if err != nil {
			return Grade{}, err
		}
		j.form.Store(int32(form))
		return readGrade(result)
	}
}

func isRefusedForm(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && (e.status == http.StatusBadRequest || e.status == http.StatusUnprocessableEntity)
}
