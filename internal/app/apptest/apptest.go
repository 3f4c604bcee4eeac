// Package apptest runs whole gateways inside a test, on real loopback sockets.
package apptest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/app"
	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// Gateway is a running gateway that stops with its test.
type Gateway struct {
	*app.App
	// Token goes with each admin call, if it is set.
	Token string
	// Dir is the file's folder, which holds the embedded store.
	Dir    string
	Client *http.Client

	t   testing.TB
	log logBuffer
}

// Start runs a gateway from the text of a file. Unless the text says
// otherwise, it has free ports and ticks every 20 ms.
func Start(t testing.TB, yaml string) *Gateway {
	t.Helper()
	g := &Gateway{t: t, Dir: t.TempDir(), Client: &http.Client{Transport: &http.Transport{}, Timeout: testenv.Patience}}
	g.Restart(yaml)
	t.Cleanup(func() {
		g.Stop()
		if t.Failed() {
			t.Logf("the gateway's log:\n%s", g.Logs())
		}
	})
	return g
}

// Restart stops the gateway if it runs, and starts it again on the same store.
func (g *Gateway) Restart(yaml string) {
	g.t.Helper()
	g.Stop()
	file, err := g.parse(yaml)
	if err == nil {
		log := slog.New(slog.NewTextHandler(&g.log, nil))
		g.App, err = app.Start(context.Background(), file, app.Options{Version: "test", Log: log})
	}
	if err != nil {
		g.t.Fatalf("start the gateway: %v", err)
	}
}

// Stop shuts the gateway down. What it could not store shows in Logs.
func (g *Gateway) Stop() {
	if g.App == nil {
		return
	}
	g.Client.CloseIdleConnections()
	if err := g.Shutdown(context.Background()); err != nil {
		g.Log().Error("shut down", "error", err)
	}
}

// Reload has the gateway take another file, and fails the test if it does not.
func (g *Gateway) Reload(yaml string) {
	g.t.Helper()
	if err := g.TryReload(yaml); err != nil {
		g.t.Fatalf("reload: %v", err)
	}
}

// TryReload offers the gateway another file.
func (g *Gateway) TryReload(yaml string) error {
	file, err := g.parse(yaml)
	if err != nil {
		g.ReloadFailed(err)
		return err
	}
	return g.App.Reload(file)
}

func (g *Gateway) parse(yaml string) (*config.File, error) {
	if !regexp.MustCompile(`(?m)^tick:`).MatchString(yaml) {
		yaml += "\ntick: 20ms\n"
	}
	file, err := config.Parse("config.yaml", g.Dir, []byte(yaml), nil)
	if err != nil {
		return nil, err
	}
	for _, address := range []*string{&file.Listen, &file.Admin.Listen} {
		if *address == "127.0.0.1:8080" || *address == "127.0.0.1:9090" {
			*address = "127.0.0.1:0"
		}
	}
	return file, nil
}

// Logs returns what the gateway has logged.
func (g *Gateway) Logs() string {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	return g.log.text.String()
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// Admin calls a path below /api/v1. The headers come in pairs of name and value.
func (g *Gateway) Admin(method, path, body string, headers ...string) *Reply {
	g.t.Helper()
	if g.Token != "" {
		headers = append([]string{"Authorization", "Bearer " + g.Token}, headers...)
	}
	return g.Do(method, g.AdminURL()+"/api/v1"+path, body, headers...)
}

// Send posts to the traffic port.
func (g *Gateway) Send(path, body string, headers ...string) *Reply {
	g.t.Helper()
	return g.Do(http.MethodPost, g.TrafficURL()+path, body, headers...)
}

// Do makes any call. One that gets no answer fails the test and has Status 0.
func (g *Gateway) Do(method, url, body string, headers ...string) *Reply {
	g.t.Helper()
	reply := &Reply{t: g.t, call: method + " " + url}
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	if err != nil {
		g.t.Errorf("%s: %v", reply.call, err)
		return reply
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := g.Client.Do(request)
	if err != nil {
		g.t.Errorf("%s: %v", reply.call, err)
		return reply
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		g.t.Errorf("%s: %v", reply.call, err)
	}
	reply.Status, reply.Header, reply.Body = response.StatusCode, response.Header, string(answer)
	return reply
}

// Await gets an admin path until the value at a gjson path reads want, and returns that reply.
func (g *Gateway) Await(path, field, want string) *Reply {
	g.t.Helper()
	var reply *Reply
	defer func() {
		if g.t.Failed() && reply != nil {
			g.t.Logf("the last answer of %s: %d %s", path, reply.Status, reply.Body)
		}
	}()
	testenv.Eventually(g.t, fmt.Sprintf("%s of %s is %s", field, path, want), func() bool {
		reply = g.Admin(http.MethodGet, path, "")
		return reply.Get(field).String() == want
	})
	return reply
}

// Reply is an answer of either port.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	t    testing.TB
	call string
}

// Want ends the test unless the reply has this status, and a body with each of the texts.
func (r *Reply) Want(status int, texts ...string) *Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s: status %d, want %d: %s", r.call, r.Status, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Fatalf("%s: the answer lacks %q: %s", r.call, text, r.Body)
		}
	}
	return r
}

// Has fails the test unless the value at a gjson path reads want. Null reads "null".
func (r *Reply) Has(field, want string) *Reply {
	r.t.Helper()
	if got := r.Get(field); got.String() != want && got.Raw != want {
		r.t.Errorf("%s: %s is %s, want %s", r.call, field, got.Raw, want)
	}
	return r
}

// Get returns the value at a gjson path of the body.
func (r *Reply) Get(field string) gjson.Result { return gjson.Get(r.Body, field) }

// Variant returns the variant that answered.
func (r *Reply) Variant() string { return r.Header.Get("X-Variant") }

// PredictionID returns the id under which the request was recorded.
func (r *Reply) PredictionID() string { return r.Header.Get("X-Prediction-Id") }

// Backend starts a server that answers everything with this JSON, and returns its URL.
func Backend(t testing.TB, body string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
