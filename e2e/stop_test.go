package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// startHeldStream begins a streamed answer that ends only when release is closed.
func startHeldStream(t *testing.T, settings string, release <-chan struct{}) (*harness.Gateway, <-chan harness.Response) {
	t.Helper()
	begun := make(chan struct{})
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/stream" {
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: first\n\n")
		w.(http.Flusher).Flush()
		close(begun)
		select {
		case <-release:
			fmt.Fprint(w, "data: last\n\n")
		case <-r.Context().Done():
		}
	})
	g := harness.Start(t, servingVariant(backend, "only")+settings)
	answer := make(chan harness.Response, 1)
	go func() { answer <- g.Send("/stream", "{}") }()
	select {
	case <-begun:
	case early := <-answer:
		t.Fatalf("the stream did not begin: %v", early)
	}
	return g, answer
}

func TestAGracefulStopFailsNoRequest(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	g, stream := startHeldStream(t, "", release)
	load := harness.StartLoad(t, harness.Traffic{Gateways: []*harness.Gateway{g}, Body: "{}", Clients: 16})
	load.WaitFor(100)

	g.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "the port closes", func() bool { return len(load.History().Failures()) >= 32 })
	harness.Do(http.MethodGet, g.AdminURL+"/readyz", "").Want(t, http.StatusServiceUnavailable)
	close(release)
	if body := (<-stream).Want(t, http.StatusOK).Body; body != "data: first\n\ndata: last\n\n" {
		t.Errorf("the stream in flight gave %q", body)
	}
	if status := g.Wait(); status != 0 {
		t.Errorf("the gateway stopped with status %d", status)
	}

	// A refused connection carried no request, so a balancer may safely try another replica.
	history := load.Stop()
	for _, e := range history.Failures() {
		if !errors.Is(e.Err, syscall.ECONNREFUSED) {
			t.Errorf("a request that was accepted failed: %v", e.Response)
		}
	}
	g.Start()
	g.Await("/splits/s/metrics", "total.successes", fmt.Sprint(len(history)-len(history.Failures())+1))
}

func TestASecondSignalStopsAtOnce(t *testing.T) {
	t.Parallel()
	g, stream := startHeldStream(t, "drain_timeout: 1h", nil)
	g.Signal(syscall.SIGTERM)
	g.AwaitLog("signal again")
	g.Signal(syscall.SIGTERM)
	if status, answer := g.Wait(), <-stream; status == 0 || answer.Err == nil {
		t.Errorf("exit status %d and %v, want both to show the cut", status, answer)
	}
}

func TestTheDrainEndsAtItsTimeout(t *testing.T) {
	t.Parallel()
	g, stream := startHeldStream(t, "drain_timeout: 100ms", nil)
	g.Stop()
	if answer := <-stream; answer.Err == nil {
		t.Errorf("a cut stream looked complete: %v", answer)
	}
}
