package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// gateway is a running `gateway serve`.
type gateway struct {
	*process
	// addr is the traffic port's host and port, and admin the admin port's URL.
	addr, admin string
	// configFile is what it was started with, and ready how long it took to answer /readyz.
	configFile string
	ready      time.Duration
}

// gatewayOptions say how to run a gateway.
type gatewayOptions struct {
	// config is the YAML file without listen and admin. Its default store is a fresh folder.
	config string
	// cores defaults to proxyCore.
	cores string
	env   []string
}

// gatewayBinary returns the path of the binary under test, building it unless --gateway names one.
func (b *bench) gatewayBinary() (string, error) {
	if b.gateway != "" {
		return filepath.Abs(b.gateway)
	}
	return b.build("cmd/gateway")
}

// startGateway starts a gateway and waits until it is ready.
func (b *bench) startGateway(o gatewayOptions) (*gateway, error) {
	binary, err := b.gatewayBinary()
	if err != nil {
		return nil, err
	}
	addr, admin := freeAddr(), freeAddr()
	dir, err := b.folder(map[string]string{
		"config.yaml": fmt.Sprintf("listen: %s\nadmin: {listen: %q}\n%s", addr, admin, o.config),
	})
	if err != nil {
		return nil, err
	}
	configFile := filepath.Join(dir, "config.yaml")
	cmd := b.pinned(cmp.Or(o.cores, proxyCore), binary, "serve", "-c", configFile)
	cmd.Env = b.gatewayEnv(o.env)
	p, err := b.serve(cmd, admin)
	if err != nil {
		return nil, err
	}
	g := &gateway{process: p, addr: addr, admin: "http://" + admin, configFile: configFile}
	err = p.await(func() error { return b.call(http.MethodGet, g.admin+"/readyz", nil, nil) })
	g.ready = time.Since(p.began)
	return g, err
}

// gatewayEnv leaves out the caller's own settings, which could name a real store or collector.
func (b *bench) gatewayEnv(extra []string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "OTEL_") || strings.HasPrefix(v, "GATEWAY_")
	})
	return slices.Concat(inherited, extra, b.env)
}

// recorded is what a split's metrics say of its requests.
type recorded struct {
	Requests     int64  `json:"requests"`
	Errors       int64  `json:"errors"`
	OutputTokens *int64 `json:"output_tokens"`
}

// checkRecorded waits until the split's metrics show the answered requests, and
// fails if they show errors, no usage, or more than those and the abandoned ones.
func (b *bench) checkRecorded(g *gateway, split string, answered, abandoned int64) error {
	var metrics struct{ Total recorded }
	total := &metrics.Total
	for deadline := time.Now().Add(10 * time.Second); total.Requests < answered && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		if err := b.call(http.MethodGet, g.admin+"/api/v1/splits/"+split+"/metrics", nil, &metrics); err != nil {
			return err
		}
	}
	switch {
	case total.Requests < answered || total.Requests > answered+abandoned:
		return fmt.Errorf("recorded %d requests, but answered %d and lost at most %d to the load's end",
			total.Requests, answered, abandoned)
	case total.Errors > 0:
		return fmt.Errorf("recorded %d errors", total.Errors)
	case answered > 0 && (total.OutputTokens == nil || *total.OutputTokens == 0):
		return fmt.Errorf("recorded no usage for %d requests", answered)
	}
	return nil
}
