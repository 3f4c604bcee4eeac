package control

import (
	"context"

	"github.com/turnout-gateway/turnout/internal/config"
)

// Caller is who asks for a change. The gateway itself and its file have no Role.
type Caller struct {
	Name   string
	Role   config.Role
	Reason string
}

type callerKey struct{}

// WithCaller returns a context whose changes are attributed to caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the context's caller, which by default is the gateway itself.
func CallerOf(ctx context.Context) Caller {
	if caller, ok := ctx.Value(callerKey{}).(Caller); ok {
		return caller
	}
	return Caller{Name: "gateway"}
}
