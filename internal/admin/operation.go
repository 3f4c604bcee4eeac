package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
)

const (
	defaultMaxBody  = 4 << 20
	bodyReadTimeout = time.Minute
	maxReason       = 2000
)

// operation describes one call of the API.
type operation struct {
	ID, Method string
	Path       string // below /api/v1
	Summary    string
	Role       config.Role // the least that may call it; by default admin
	Status     int         // of success; by default 200, or 204 without a body
	MaxBody    int64       // by default 4 MiB
}

// SplitPath is the input of a call on one split.
type SplitPath struct {
	Split string `path:"split" doc:"The split's name or id."`
}

type output[T any] struct{ Body T }

// handle adds an operation that answers with the JSON form of its result.
func handle[In, Out any](s *Server, op operation, run func(context.Context, *In) (Out, error)) {
	handleRaw(s, op, func(ctx context.Context, in *In) (*output[Out], error) {
		body, err := run(ctx, in)
		return &output[Out]{body}, err
	})
}

// handleRaw adds an operation whose result is one of huma's output structs.
func handleRaw[In, Out any](s *Server, op operation, run func(context.Context, *In) (*Out, error)) {
	op.Role = cmp.Or(op.Role, config.RoleAdmin)
	tag, _, _ := strings.Cut(op.Path[1:], "/")
	described := huma.Operation{
		OperationID: op.ID, Method: op.Method, Path: apiPrefix + op.Path, Summary: op.Summary,
		Description:   fmt.Sprintf("Needs the role %s.", op.Role),
		Tags:          []string{tag},
		Security:      []map[string][]string{{"token": {}}},
		DefaultStatus: op.Status, MaxBodyBytes: cmp.Or(op.MaxBody, defaultMaxBody), BodyReadTimeout: bodyReadTimeout,
		Middlewares: huma.Middlewares{s.admit(op)},
	}
	if op.Method != http.MethodGet {
		described.Parameters = []*huma.Param{{
			Name: "reason", In: "query", Description: "Why, for the split's events.",
			Schema: &huma.Schema{Type: huma.TypeString, MaxLength: new(maxReason)},
		}}
	}
	huma.Register(s.api, described, func(ctx context.Context, in *In) (*Out, error) {
		out, err := run(ctx, in)
		if err != nil {
			return nil, s.problem(op, err)
		}
		return out, nil
	})
}

// admit checks the caller's role before anything of the body is read.
func (s *Server) admit(op operation) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		caller, ok := s.authorize(w, r, op.Role)
		if !ok {
			return
		}
		if op.Method == http.MethodGet {
			s.control.Refresh(ctx.Context())
		} else if query := r.URL.Query(); query.Has("reason") {
			caller.Reason = query.Get("reason")
			query.Del("reason")
			r.URL.RawQuery = query.Encode()
		}
		if len(caller.Reason) > maxReason {
			writeProblem(w, http.StatusUnprocessableEntity, fmt.Sprintf("reason: at most %d bytes", maxReason))
			return
		}
		next(huma.WithContext(ctx, control.WithCaller(ctx.Context(), caller)))
	}
}
