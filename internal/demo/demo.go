// Package demo runs a real gateway between simulated clients and simulated
// backends, and tells what it decides. The gateway is driven only through its
// two ports, as anyone else would.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/app"
	"github.com/turnout-gateway/turnout/internal/config"
)

//go:embed config.yaml
var configText string

const anyPort = "127.0.0.1:0"

// Options say where the demo listens and speaks.
type Options struct {
	Version string
	// Listen and AdminListen give way to free ports when they are taken.
	Listen, AdminListen string
	// Say prints a line. It is never called twice at once.
	Say func(format string, args ...any)
	// Log gets the gateway's own log.
	Log *slog.Logger
}

// Run plays the demo until ctx ends, and leaves nothing behind.
func Run(ctx context.Context, o Options) (err error) {
	for _, address := range []string{o.Listen, o.AdminListen} {
		if !config.IsLoopback(address) {
			return fmt.Errorf("the demo asks for no token, so it listens only on loopback: %q is not an address like 127.0.0.1:8080", address)
		}
	}
	dir, err := os.MkdirTemp("", "turnout-demo-")
	if err != nil {
		return fmt.Errorf("make the demo's temporary store: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyPort)
	if err != nil {
		return fmt.Errorf("start the simulated backends: %w", err)
	}
	backends := &http.Server{Handler: simulator(), ReadHeaderTimeout: time.Minute}
	go func() { _ = backends.Serve(listener) }() // it ends at Close
	defer func() { _ = backends.Close() }()

	file, err := config.Parse("demo", dir, []byte(strings.ReplaceAll(configText, "SIMULATOR", "http://"+listener.Addr().String())), nil)
	if err != nil {
		return err
	}
	file.Listen, file.Admin.Listen = ifFree(ctx, o.Listen), ifFree(ctx, o.AdminListen)
	gateway, err := app.Start(ctx, file, app.Options{Version: o.Version, Log: o.Log})
	if err != nil {
		return err
	}
	return errors.Join(play(ctx, gateway, o.Say), gateway.Shutdown(context.WithoutCancel(ctx)))
}

// ifFree returns address, or any port if that one cannot be had.
func ifFree(ctx context.Context, address string) string {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return anyPort
	}
	_ = l.Close()
	return address
}

func play(ctx context.Context, gateway *app.App, say func(string, ...any)) (err error) {
	s := newStage(gateway.TrafficURL(), gateway.AdminURL(), say)
	defer s.client.CloseIdleConnections()
	s.introduce()

	ctx, cancel := context.WithCancel(ctx)
	var playing sync.WaitGroup
	for _, story := range stories {
		if story.visit != nil {
			playing.Go(func() { s.sendTraffic(ctx, story) })
			playing.Go(func() { s.narrateEvents(ctx, story.split) })
		}
		if story.follow != nil {
			playing.Go(func() { s.follow(ctx, story) })
		}
	}
	select {
	case <-ctx.Done():
	case err = <-gateway.Failed():
	}
	cancel()
	playing.Wait()
	return err
}
