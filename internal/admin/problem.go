package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

const maxComplaints = 100

var statusOf = map[error]int{
	control.ErrNotFound:  http.StatusNotFound,
	control.ErrConflict:  http.StatusConflict,
	control.ErrGone:      http.StatusGone,
	control.ErrForbidden: http.StatusForbidden,
	control.ErrBackend:   http.StatusBadGateway,
}

// problem turns a use case's error into an RFC 9457 problem. Only refusals are
// passed on word for word: other errors may hold addresses.
func (s *Server) problem(op operation, err error) error {
	if _, ok := errors.AsType[huma.StatusError](err); ok {
		return err
	}
	if problems, ok := errors.AsType[split.Problems](err); ok {
		return invalidInput(op, problems)
	}
	for kind, status := range statusOf {
		if errors.Is(err, kind) {
			return huma.NewError(status, err.Error())
		}
	}
	if errors.Is(err, store.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		unavailable := huma.Error503ServiceUnavailable("the store is unavailable: try again shortly")
		return huma.ErrorWithHeaders(unavailable, http.Header{"Retry-After": {"1"}})
	}
	s.log.Error("an admin call failed", "operation", op.ID, "error", err)
	return huma.Error500InternalServerError("the call failed: the gateway's log has the cause")
}

func invalidInput(op operation, problems split.Problems) error {
	details := make([]error, len(problems))
	for i, p := range problems {
		location := "body"
		if op.Method == http.MethodGet {
			location = "query"
		}
		for _, step := range p.Path {
			if _, err := strconv.Atoi(step); err == nil {
				location += "[" + step + "]"
			} else {
				location += "." + step
			}
		}
		details[i] = &huma.ErrorDetail{Location: location, Message: p.Message}
	}
	return huma.Error422UnprocessableEntity(strings.ReplaceAll(problems.Error(), "\n", "; "), details...)
}

// spellOut puts the schema's complaints into a problem's detail, which is what
// people read. It drops the offending values: one may be a whole body.
func spellOut(_ huma.Context, _ string, body any) (any, error) {
	problem, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	problem.Errors = problem.Errors[:min(len(problem.Errors), maxComplaints)]
	var complaints []string
	for _, e := range problem.Errors {
		e.Value = nil
		complaints = append(complaints, strings.TrimPrefix(e.Location, "body.")+": "+e.Message)
	}
	if problem.Detail == "validation failed" {
		problem.Detail = strings.Join(complaints, "; ")
	}
	return problem, nil
}

// writeProblem answers outside of an operation.
func writeProblem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail))
}
