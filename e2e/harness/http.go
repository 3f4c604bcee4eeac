package harness

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

// client keeps connections alive, and never repeats a POST, so no failure is hidden.
var client = &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// Response is a whole answer, or the error that came instead.
type Response struct {
	Status int
	Header http.Header
	Body   string
	Err    error
}

// Do makes one call. Headers are names and values in turn.
func Do(method, url, body string, headers ...string) Response {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Response{Err: err}
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return Response{Err: err}
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(answer), Err: err}
}

// Want ends the test unless the answer came whole with this status.
func (r Response) Want(t testing.TB, status int) Response {
	t.Helper()
	if r.Err != nil || r.Status != status {
		t.Fatalf("got %v, want status %d", r, status)
	}
	return r
}

// Failed reports an answer that is missing, cut short, or 400 and up.
func (r Response) Failed() bool { return r.Err != nil || r.Status >= http.StatusBadRequest }

// Get returns the value at a gjson path of the body.
func (r Response) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Variant returns the variant that answered.
func (r Response) Variant() string { return r.Header.Get("X-Variant") }

// PredictionID returns the id to send feedback for.
func (r Response) PredictionID() string { return r.Header.Get("X-Prediction-Id") }

func (r Response) String() string {
	if r.Err != nil {
		return fmt.Sprintf("status %d, %v", r.Status, r.Err)
	}
	return fmt.Sprintf("status %d, %s", r.Status, r.Body)
}

// Backend is a scripted server that remembers what it was sent.
type Backend struct {
	URL string

	mu       sync.Mutex
	script   http.HandlerFunc
	received []Received
}

// Received is a request as a backend saw it.
type Received struct {
	URI, Body string
	Header    http.Header
}

// Answer is the script of a backend that always gives one JSON answer.
func Answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// StartBackend serves script until the test ends.
func StartBackend(t testing.TB, script http.HandlerFunc) *Backend {
	b := &Backend{script: script}
	server := httptest.NewServer(http.HandlerFunc(b.serve))
	t.Cleanup(func() {
		server.CloseClientConnections() // ends the scripts that hang
		server.Close()
	})
	b.URL = server.URL
	return b
}

func (b *Backend) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut body is remembered as far as it came
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	b.mu.Lock()
	b.received = append(b.received, Received{URI: r.RequestURI, Body: string(body), Header: r.Header})
	script := b.script
	b.mu.Unlock()
	script(w, r)
}

// Script changes how the backend answers from now on.
func (b *Backend) Script(script http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.script = script
}

// Received returns the requests so far, oldest first.
func (b *Backend) Received() []Received {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.received)
}
