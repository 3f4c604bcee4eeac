package proxy_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/proxy"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/sticky"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
	"github.com/turnout-gateway/turnout/internal/telemetry"
	"github.com/turnout-gateway/turnout/internal/testenv"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

const patience = 30 * time.Second

// rig is a proxy on a real socket, and what it recorded.
type rig struct {
	*proxy.Proxy
	t       *testing.T
	address string
	client  *http.Client
	pools   *upstream.Pools
	purse   *purse

	mu      sync.Mutex
	begun   uint64
	records []split.Prediction
	samples []proxy.Sample
}

// setup is a table, with backends and splits as JSON.
type setup struct {
	proxy.Table
	Backends map[string]*split.Backend
	Splits   []*split.Spec
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T, listen string, secure *tls.Config) *rig {
	t.Helper()
	l, err := net.Listen("tcp", listen)
	if err != nil {
		t.Skipf("cannot listen on %s: %v", listen, err)
	}
	db := must(sqlite.Open(t.TempDir()))
	memory := sticky.New(db, sticky.Options{Wait: patience})
	monitor := must(telemetry.Start(t.Context(), "test"))
	r := &rig{t: t, address: l.Addr().String(), pools: upstream.NewPools(), purse: &purse{left: 1}}
	r.client = &http.Client{
		Timeout:       patience,
		Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	r.Proxy = proxy.New(proxy.Options{
		Ledger: r, Sticky: memory, Telemetry: monitor, Log: slog.Default(), Shadows: r.purse,
		Feedback: func(body []byte) (int, []byte) { return http.StatusOK, bytes.Clone(body) },
		Sampler: func(s proxy.Sample) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.samples = append(r.samples, s)
		},
	})
	go func() { _ = r.Serve(l, secure) }()
	t.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.Shutdown(ended)
		memory.Close()
		monitor.Shutdown(context.Background())
		_ = db.Close()
	})
	return r
}

func start(t *testing.T, config string, args ...any) *rig {
	t.Helper()
	r := newRig(t, "127.0.0.1:0", nil)
	r.Publish(r.compile(config, args...))
	return r
}

// plain starts a split with one variant, at the given backend.
func plain(t *testing.T, url string) *rig {
	t.Helper()
	return start(t, oneVariant, fmt.Sprintf(`"url": %q`, url))
}

const oneVariant = `"backends": {"b": {%s}}, "splits": [{"name": "s", "variants": [{"name": "v", "backend": "b"}]}]`

func (r *rig) compile(config string, args ...any) proxy.Table {
	r.t.Helper()
	var s setup
	if err := json.Unmarshal(fmt.Appendf(nil, "{"+config+"}", args...), &s); err != nil {
		r.t.Fatal(err)
	}
	s.Table.Backends = must(r.pools.Update(s.Backends))
	for _, spec := range s.Splits {
		s.Routes = append(s.Routes, must(routing.Compile(routing.Input{ID: spec.Name, Spec: spec}, &split.Catalog{Backends: s.Backends})))
	}
	return s.Table
}

func (r *rig) Begin(p *split.Prediction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begun++
	p.Serial.Seq = r.begun
}

func (*rig) AppendID(dst []byte, p *split.Prediction) []byte {
	return strconv.AppendUint(dst, p.Serial.Seq, 10)
}

func (r *rig) Record(p *split.Prediction) {
	kept := *p
	kept.Entity, kept.Answer = bytes.Clone(p.Entity), bytes.Clone(p.Answer)
	kept.Request, kept.Response = bytes.Clone(p.Request), bytes.Clone(p.Response)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records = append(r.records, kept)
}

// recorded waits for exactly n predictions, and returns them in order of arrival.
func (r *rig) recorded(n int) []split.Prediction {
	r.t.Helper()
	var records []split.Prediction
	var begun uint64
	testenv.Eventually(r.t, fmt.Sprint(n, " records"), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		records, begun = slices.Clone(r.records), r.begun
		return len(records) >= n
	})
	if len(records) != n || begun != uint64(n) {
		r.t.Fatalf("%d predictions begun and %d recorded, want %d", begun, len(records), n)
	}
	slices.SortFunc(records, func(a, b split.Prediction) int { return int(a.Serial.Seq) - int(b.Serial.Seq) })
	return records
}

func (r *rig) wantOutcome(outcome split.Outcome, failure split.Failure) split.Prediction {
	r.t.Helper()
	p := r.recorded(1)[0]
	if p.Outcome != outcome || p.Failure != failure {
		r.t.Errorf("recorded %s %s, want %s %s", p.Outcome, p.Failure, outcome, failure)
	}
	return p
}

type answer struct {
	status          int
	header, trailer http.Header
	body            string
	err             error // of reading the body
}

func read(response *http.Response, err error) answer {
	if err != nil {
		return answer{err: err}
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	return answer{response.StatusCode, response.Header, response.Trailer, string(body), err}
}

func (r *rig) request(method, path, body string, headers ...string) *http.Request {
	q := must(http.NewRequestWithContext(r.t.Context(), method, "http://"+r.address+path, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		q.Header.Add(pair[0], pair[1])
	}
	q.Host = q.Header.Get("Host")
	return q
}

func (r *rig) do(q *http.Request) answer {
	return read(r.client.Do(q)) //nolint:bodyclose // read closes it
}

func (r *rig) post(path, body string, headers ...string) answer {
	return r.do(r.request(http.MethodPost, path, body, headers...))
}

// wire is a connection that a test writes HTTP on by hand.
type wire struct {
	net.Conn
	*bufio.Reader
}

func (w wire) Read(p []byte) (int, error) { return w.Reader.Read(p) }
func (w wire) say(text string)            { _, _ = io.WriteString(w.Conn, text) }

func (w wire) answer() answer {
	return read(http.ReadResponse(w.Reader, nil)) //nolint:bodyclose // read closes it
}

// request reads a whole request, and reports whether there was one.
func (w wire) request() bool {
	q, err := http.ReadRequest(w.Reader)
	if err == nil {
		_, err = io.Copy(io.Discard, q.Body)
	}
	return err == nil
}

func (r *rig) dial(text string) wire {
	c := must(net.Dial("tcp", r.address))
	r.t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(patience))
	w := wire{c, bufio.NewReader(c)}
	w.say(text)
	return w
}

func (a answer) want(t *testing.T, status int, text string) answer {
	t.Helper()
	if a.err != nil || a.status != status || !strings.Contains(a.body, text) {
		t.Fatalf("got %d %.300q (%v), want %d with %.300q", a.status, a.body, a.err, status, text)
	}
	return a
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// script starts a backend that runs act on each connection and then closes it.
func script(t *testing.T, act func(wire)) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go func() {
				_ = c.SetDeadline(time.Now().Add(patience))
				act(wire{c, bufio.NewReader(c)})
				_ = c.Close()
			}()
		}
	}()
	return "http://" + l.Addr().String()
}

// saying starts a backend that answers each connection's first request with text.
func saying(t *testing.T, text string) string {
	return script(t, func(w wire) {
		if w.request() {
			w.say(text)
		}
	})
}

// seen is a request as a backend got it.
type seen struct {
	Method, Target, Host string
	Header               http.Header
	Body                 []byte
}

func mirror(w http.ResponseWriter, q *http.Request) {
	_ = json.NewEncoder(w).Encode(seen{q.Method, q.RequestURI, q.Host, q.Header, must(io.ReadAll(q.Body))})
}

func (a answer) seen(t *testing.T) (s seen) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.want(t, http.StatusOK, "").body), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

type purse struct {
	mu   sync.Mutex
	left float64
}

func (p *purse) Reserve(usd float64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if usd > p.left {
		return false
	}
	p.left -= usd
	return true
}

func (p *purse) Settle(reserved, spent float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left += reserved - spent
}
