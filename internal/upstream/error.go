package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/turnout-gateway/turnout/internal/split"
)

// ErrCancelled ends a call whose [Canceller] was used.
var ErrCancelled = errors.New("the call was cancelled")

// ErrNotHTTP is an answer that breaks the protocol.
var ErrNotHTTP = &Error{split.InvalidAnswer, true, "sent an answer that is not valid HTTP/1.1"}

// ErrOverShare is for a caller that keeps room for its other backends.
var ErrOverShare = &Error{Failure: split.Overloaded, what: "has its share of the gateway's connections or held bodies"}

// Error is a backend's failure. Its text holds no address or key.
type Error struct {
	Failure split.Failure
	// Sent is false when the backend cannot have received the request.
	Sent bool
	what string
}

func (e *Error) Error() string { return "the backend " + e.what }

var (
	errOverloaded = &Error{Failure: split.Overloaded, what: "has max_connections calls in flight"}
	errNoAnswer   = &Error{split.NoConnection, true, "closed the connection without an answer"}
	errLate       = &Error{split.TimedOut, true, "did not answer in time"}
	errIdle       = &Error{split.TimedOut, true, "fell silent within its answer"}
	errCut        = &Error{split.CutShort, true, "broke off its answer"}
	errTooLarge   = &Error{split.InvalidAnswer, true, "sent too large an answer"}
)

// unreachable says why there is no connection, without saying to where.
func unreachable(err error) *Error {
	e := &Error{Failure: split.NoConnection, what: "could not be reached"}
	var dns *net.DNSError
	var certificate *tls.CertificateVerificationError
	var record tls.RecordHeaderError
	switch {
	case errors.As(err, &dns):
		e.what = "has a name that could not be resolved"
	case errors.As(err, &certificate):
		e.what = "has a certificate that is not trusted"
	case errors.As(err, &record):
		e.what = "does not speak TLS"
	case errors.Is(err, syscall.ECONNREFUSED):
		e.what = "refused the connection"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		e.Failure, e.what = split.TimedOut, "did not accept a connection in time"
	}
	return e
}
