package harness

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

// Gateway is a `gateway serve` process, with a folder and two ports that it keeps across restarts.
type Gateway struct {
	URL, AdminURL string
	// Dir holds ConfigPath and, unless the file says otherwise, the store.
	Dir, ConfigPath string
	// Env is added to the process's environment.
	Env []string
	// Token is sent with admin calls and commands.
	Token string

	t       testing.TB
	logPath string
	process *exec.Cmd
	exited  chan struct{}
}

// Start runs a gateway on config and waits until it is ready. It ticks every
// 50 ms unless config says otherwise, and is killed when the test ends.
func Start(t testing.TB, config string, env ...string) *Gateway {
	t.Helper()
	g := New(t, config, env...)
	g.Start()
	return g
}

// New prepares a gateway without starting it.
func New(t testing.TB, config string, env ...string) *Gateway {
	t.Helper()
	traffic, admin := fmt.Sprint("127.0.0.1:", testenv.FreePort(t)), fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	g := &Gateway{
		URL: "http://" + traffic, AdminURL: "http://" + admin, Dir: t.TempDir(),
		Env: []string{"GATEWAY_LISTEN=" + traffic, "GATEWAY_ADMIN_LISTEN=" + admin},
		t:   t, logPath: filepath.Join(t.TempDir(), "log"),
	}
	if !strings.Contains("\n"+config, "\ntick:") {
		g.Env = append(g.Env, "GATEWAY_TICK=50ms")
	}
	g.Env, g.ConfigPath = append(g.Env, env...), filepath.Join(g.Dir, "config.yaml")
	g.WriteConfig(config)
	WriteFile(t, g.logPath, "")
	t.Cleanup(g.cleanUp)
	return g
}

func (g *Gateway) cleanUp() {
	if g.process != nil {
		g.Kill()
	}
	if strings.Contains(g.Log(), "DATA RACE") {
		g.t.Error("the gateway has a data race")
	}
	if g.t.Failed() {
		g.t.Logf("log of %s:\n%s", g.URL, g.Log())
	}
}

// Start starts the process, also after Stop or Kill, and waits until it is ready.
func (g *Gateway) Start() {
	g.t.Helper()
	log, err := os.OpenFile(g.logPath, os.O_APPEND|os.O_WRONLY, 0)
	Must(g.t, err)
	defer log.Close()
	process, exited := Command(context.Background(), g.Dir, g.Env, "serve", "-c", g.ConfigPath), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	Must(g.t, process.Start())
	g.process, g.exited = process, exited
	go func() {
		_ = process.Wait() // Wait reports the status
		close(exited)
	}()
	testenv.Eventually(g.t, "the gateway is ready", func() bool {
		if !g.Running() {
			g.t.Fatal("the gateway exited at its start")
		}
		return Do(http.MethodGet, g.AdminURL+"/readyz", "").Status == http.StatusOK
	})
}

// Running reports whether the process has yet to exit.
func (g *Gateway) Running() bool {
	select {
	case <-g.exited:
		return false
	default:
		return true
	}
}

// Limit sets a resource limit of the running process, as in "fsize=4096:" or "nofile=200".
func (g *Gateway) Limit(limit string) {
	g.t.Helper()
	Must(g.t, exec.Command(testenv.Program(g.t, "prlimit"), "--pid", fmt.Sprint(g.process.Process.Pid), "--"+limit).Run())
}

// Signal sends a signal to the process.
func (g *Gateway) Signal(signal os.Signal) {
	g.t.Helper()
	Must(g.t, g.process.Process.Signal(signal))
}

// Wait returns the exit status, which is -1 after death by a signal.
func (g *Gateway) Wait() int {
	g.t.Helper()
	testenv.Eventually(g.t, "the gateway exits", func() bool { return !g.Running() })
	return g.process.ProcessState.ExitCode()
}

// Stop stops the gateway gracefully.
func (g *Gateway) Stop() {
	g.t.Helper()
	g.Signal(syscall.SIGTERM)
	if status := g.Wait(); status != 0 {
		g.t.Fatalf("the gateway stopped with status %d", status)
	}
}

// Kill is kill -9.
func (g *Gateway) Kill() {
	_ = g.process.Process.Kill() // it may have exited
	<-g.exited
}

// WriteConfig overwrites the file. A running gateway finds it by itself, or at once on SIGHUP.
func (g *Gateway) WriteConfig(config string) {
	g.t.Helper()
	WriteFile(g.t, g.ConfigPath, config)
}

// Log returns all that the gateway has printed, in every run.
func (g *Gateway) Log() string {
	log, err := os.ReadFile(g.logPath)
	Must(g.t, err)
	return string(log)
}

// AwaitLog waits until the log holds text.
func (g *Gateway) AwaitLog(text string) {
	g.t.Helper()
	testenv.Eventually(g.t, "the log says "+text, func() bool { return strings.Contains(g.Log(), text) })
}

// Send posts a JSON body to the traffic port. Headers are names and values in turn.
func (g *Gateway) Send(path, body string, headers ...string) Response {
	return Do(http.MethodPost, g.URL+path, body, headers...)
}

// Admin calls the admin API at a path below /api/v1.
func (g *Gateway) Admin(method, path, body string) Response {
	var headers []string
	if g.Token != "" {
		headers = []string{"Authorization", "Bearer " + g.Token}
	}
	return Do(method, g.AdminURL+"/api/v1"+path, body, headers...)
}

// Await waits until the admin API's answer at path has want at the gjson path field.
func (g *Gateway) Await(path, field, want string) {
	g.t.Helper()
	var last Response
	arrived := false
	defer func() {
		if !arrived {
			g.t.Logf("the last answer: %v", last)
		}
	}()
	testenv.Eventually(g.t, fmt.Sprintf("%s has %s = %s", path, field, want), func() bool {
		last = g.Admin(http.MethodGet, path, "")
		arrived = last.Get(field).String() == want
		return arrived
	})
}

// CLI runs a command against this gateway, in its folder.
func (g *Gateway) CLI(args ...string) Output {
	g.t.Helper()
	return Run(g.t, g.Dir, slices.Concat(g.Env, []string{"GATEWAY_ADMIN=" + g.AdminURL, "GATEWAY_TOKEN=" + g.Token}), args...)
}
