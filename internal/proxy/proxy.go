// Package proxy is the request path: match, assign, rewrite, forward, record.
package proxy

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/sticky"
	"github.com/turnout-gateway/turnout/internal/telemetry"
)

// Recorder numbers and keeps predictions. No method may block.
type Recorder interface {
	Begin(p *split.Prediction)
	AppendID(dst []byte, p *split.Prediction) []byte
	Record(p *split.Prediction)
}

// Options are the parts that a proxy works with.
type Options struct {
	Ledger    Recorder
	Sticky    *sticky.Memory
	Telemetry *telemetry.Telemetry
	Log       *slog.Logger
	// Feedback answers POST /_gateway/feedback. It must not keep body.
	Feedback func(body []byte) (status int, answer []byte)
	// Sampler takes the answers drawn for the judge. It must not block.
	Sampler func(Sample)
	// Shadows pays for shadow copies.
	Shadows split.Purse
}

// Sample is an answer to be graded, alone or beside a shadow's. It owns its slices.
type Sample struct {
	Plan   *split.Plan
	Rubric string
	API    protocol.API
	// Request is the body as the client sent it, which names no variant's prompt.
	Request []byte
	Live    Graded
	Shadow  *Graded
}

// Graded is one answer of a sample.
type Graded struct {
	PredictionID string
	Text         []byte
}

// Proxy serves the traffic port.
type Proxy struct {
	Options
	current   atomic.Pointer[table]
	exchanges sync.Pool
	bodies    bodyBuffers
	decoding  chan struct{} // a place for each body being decompressed
	clients   clients
	shadows   shadowing
}

// New returns a proxy that answers 404 until a table is published.
func New(o Options) *Proxy {
	p := &Proxy{Options: o, decoding: make(chan struct{}, maxDecoding)}
	p.clients.limit = clientLimit()
	p.exchanges.New = func() any { return newExchange(p) }
	p.Publish(Table{})
	return p
}
