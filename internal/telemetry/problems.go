package telemetry

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
)

// problemInterval is the least time between two log lines about the SDK. A dead
// collector would otherwise cause one every few seconds.
const problemInterval = 5 * time.Minute

// sdkProblems is global because the SDK's error handler is.
var sdkProblems problemLog

var reportSDKProblems = sync.OnceFunc(func() {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { sdkProblems.report(err.Error()) }))
	otel.SetLogger(logr.FromSlogHandler(&sdkProblems))
})

// problemLog is the rate-limited way from the SDK to the gateway's log.
type problemLog struct {
	mu      sync.Mutex
	last    time.Time
	omitted int
}

func (l *problemLog) report(problem string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last) < problemInterval {
		l.omitted++
		return
	}
	slog.Warn("telemetry is being lost; requests are not affected", "error", problem, "omitted_since_last", l.omitted)
	l.last, l.omitted = time.Now(), 0
}

// Enabled admits the SDK's errors and its warnings, which it logs at V(1).
func (*problemLog) Enabled(_ context.Context, level slog.Level) bool { return level >= -1 }

// Handle leaves out the attributes: they quote OTEL_EXPORTER_OTLP_HEADERS, which holds keys.
func (l *problemLog) Handle(_ context.Context, r slog.Record) error {
	l.report(r.Message)
	return nil
}

func (l *problemLog) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l *problemLog) WithGroup(string) slog.Handler      { return l }
