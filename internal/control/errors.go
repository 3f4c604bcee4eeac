package control

import (
	"errors"
	"fmt"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// The kinds of refusal, for [errors.Is]. Bad input is a [split.Problems], and
// an outage wraps store.ErrUnavailable.
var (
	ErrNotFound  = errors.New("not found")
	ErrConflict  = errors.New("wrong state")
	ErrGone      = errors.New("expired")
	ErrForbidden = errors.New("forbidden")
	ErrBackend   = errors.New("the backend failed")
)

// refusal is a message for the caller, of one of the kinds above.
type refusal struct {
	kind    error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error  { return refuse(ErrNotFound, format, args...) }
func conflict(format string, args ...any) error  { return refuse(ErrConflict, format, args...) }
func gone(format string, args ...any) error      { return refuse(ErrGone, format, args...) }
func forbidden(format string, args ...any) error { return refuse(ErrForbidden, format, args...) }

// invalid reports bad input in a field, given by its dotted path.
func invalid(field, format string, args ...any) error {
	return split.Problems{{Path: strings.Split(field, "."), Message: fmt.Sprintf(format, args...)}}
}
