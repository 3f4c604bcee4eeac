// Package app wires the parts of a gateway together and runs them.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/admin"
	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/dashboard"
	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/proxy"
	"github.com/turnout-gateway/turnout/internal/sticky"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/redis"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
	"github.com/turnout-gateway/turnout/internal/telemetry"
)

// flushTimeout bounds the last writes to the store, after the drain.
const flushTimeout = 5 * time.Second

// Options are the settings that do not come from the file.
type Options struct {
	Version string
	// Log is where the gateway logs. Nil means standard error, as the file's log settings say.
	Log *slog.Logger
}

// App is a running gateway.
type App struct {
	log   *slog.Logger
	level slog.LevelVar

	store       store.Store
	telemetry   *telemetry.Telemetry
	ledger      *ledger.Ledger
	sticky      *sticky.Memory
	control     *control.Control
	proxy       *proxy.Proxy
	admin       *admin.Server
	adminServer *http.Server

	trafficPort, adminPort *port
	failed                 chan error

	mu      sync.Mutex // orders reloads and the shutdown
	file    *config.File
	stopped bool
}

// Start returns a gateway that is serving. It runs until [App.Shutdown], whatever becomes of ctx.
func Start(ctx context.Context, file *config.File, o Options) (*App, error) {
	a := &App{file: file, log: o.Log, failed: make(chan error, 2)}
	a.setLevel(file.Log)
	if a.log == nil {
		a.log = newLog(file.Log, &a.level)
		slog.SetDefault(a.log) // for the libraries
	}
	err := a.listen()
	if err == nil {
		err = a.assemble(ctx, o)
	}
	if err != nil {
		a.trafficPort.close()
		a.adminPort.close()
		return nil, errors.Join(err, a.release(ctx))
	}
	go a.serve("traffic", func() error { return a.proxy.Serve(a.trafficPort.listener, a.trafficPort.tlsConfig()) })
	go a.serve("admin", func() error { return a.adminServer.Serve(a.adminPort.secured()) })
	a.log.Info("serving", "traffic", a.TrafficURL(), "admin", a.AdminURL(), "version", o.Version)
	return a, nil
}

func (a *App) listen() (err error) {
	if a.trafficPort, err = openPort(a.file.Listen, a.file.TLS); err != nil {
		return fmt.Errorf("open the traffic port (listen): %w", err)
	}
	if a.adminPort, err = openPort(a.file.Admin.Listen, a.file.Admin.TLS); err != nil {
		return fmt.Errorf("open the admin port (admin.listen): %w", err)
	}
	return nil
}

func (a *App) assemble(ctx context.Context, o Options) (err error) {
	if a.telemetry, err = telemetry.Start(ctx, o.Version); err != nil {
		return fmt.Errorf("start telemetry: %w", err)
	}
	if err = a.openStore(); err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	a.sticky = sticky.New(a.store, sticky.Options{})
	a.control, err = control.New(a.file, control.Options{
		Store: a.store, Ledger: a.ledger, Telemetry: a.telemetry, Log: a.log, Version: o.Version,
	})
	if err != nil {
		return err
	}
	a.proxy = proxy.New(proxy.Options{
		Ledger:    a.ledger,
		Sticky:    a.sticky,
		Telemetry: a.telemetry,
		Feedback:  a.control.TrafficFeedback,
		Sampler:   a.control.Sample,
		Shadows:   a.control.Purse(),
		Log:       a.log,
	})
	a.admin = admin.New(a.file, admin.Options{
		Control:   a.control,
		Metrics:   a.telemetry.Handler(),
		Dashboard: http.HandlerFunc(dashboard.Serve),
		Version:   o.Version,
		Log:       a.log,
	})
	a.adminServer = &http.Server{
		Handler:           a.admin,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(a.log.Handler(), slog.LevelDebug),
	}
	a.telemetry.Watch(a.gauges)
	return a.control.Start(ctx, a.proxy)
}

func (a *App) openStore() (err error) {
	settings := a.file.Store
	var opened store.Store
	if settings.Redis != "" {
		opened, err = redis.Open(settings.Redis)
	} else {
		opened, err = sqlite.Open(settings.Path)
	}
	if err != nil {
		return err
	}
	a.store = opened
	options := ledger.Options{
		Retention: time.Duration(settings.Retention), MaxSize: int64(settings.MaxSize),
		Interval: min(ledger.DefaultInterval, a.file.Tick.Or(ledger.DefaultInterval)), Log: a.log,
	}
	if a.telemetry.Logging() {
		options.OnPrediction, options.OnFeedback = a.telemetry.LogPrediction, a.telemetry.LogFeedback
	}
	a.ledger, err = ledger.Open(a.store, options)
	return err
}

func (a *App) serve(name string, run func() error) {
	err := run()
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.stopped {
		a.failed <- fmt.Errorf("the %s port stopped: %w", name, err)
	}
}

// TrafficURL is where the traffic port can be reached from this machine.
func (a *App) TrafficURL() string { return a.trafficPort.url() }

// AdminURL is where the admin port can be reached from this machine.
func (a *App) AdminURL() string { return a.adminPort.url() }

// Log returns the gateway's log.
func (a *App) Log() *slog.Logger { return a.log }

// Failed receives an error if a port stops before Shutdown.
func (a *App) Failed() <-chan error { return a.failed }

// Shutdown lets requests in flight finish, for at most drain_timeout or until
// ctx ends, and then stores what is buffered.
func (a *App) Shutdown(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return nil
	}
	a.stopped = true
	a.admin.Drain()
	drain, cancel := context.WithTimeout(ctx, time.Duration(a.file.DrainTimeout))
	defer cancel()
	// The admin port outlasts the traffic port, for probes and for a last rollback.
	if err := a.proxy.Shutdown(drain); err != nil {
		a.log.Warn("requests were still in flight when the drain ended", "drain_timeout", a.file.DrainTimeout.String())
	}
	if a.adminServer.Shutdown(drain) != nil {
		_ = a.adminServer.Close()
	}
	return a.release(ctx)
}

// release closes the parts that exist, each before those that it uses.
func (a *App) release(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if a.control != nil {
		a.control.Close(ctx)
	}
	if a.sticky != nil {
		a.sticky.Close()
	}
	if a.ledger != nil {
		err = a.ledger.Close(ctx)
	}
	if a.telemetry != nil {
		a.telemetry.Shutdown(context.WithoutCancel(ctx))
	}
	if a.store != nil {
		err = errors.Join(err, a.store.Close())
	}
	return err
}
