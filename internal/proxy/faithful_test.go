package proxy_test

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/split"
)

func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func zipped(text string) string {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return out.String()
}

func TestBodiesPassUnchangedBothWays(t *testing.T) {
	t.Parallel()
	r := plain(t, serve(t, func(w http.ResponseWriter, q *http.Request) {
		// It echoes as it reads, which stalls a proxy that only listens afterwards.
		_ = http.NewResponseController(w).EnableFullDuplex()
		if q.URL.Path == "/sized" {
			w.Header().Set("Content-Length", fmt.Sprint(q.ContentLength))
		}
		_, _ = io.Copy(w, q.Body)
	}))
	calls := 0
	for _, size := range []int{0, 1, 4095, 4097, 8192, 16384, 16385, 32769, 262144, 262145, 12 << 20} {
		body := noise(size)
		for _, path := range []string{"/sized", "/chunked"} {
			q := r.request(http.MethodPut, path, body, "Content-Type", "multipart/form-data; boundary=x")
			if path == "/chunked" {
				q.ContentLength = -1
			}
			if a := r.do(q); a.err != nil || a.body != body {
				t.Fatalf("%s of %d bytes: got %d with %d bytes, %v", path, size, a.status, len(a.body), a.err)
			}
			calls++
		}
	}
	r.recorded(calls)
}

func TestRequestArrivesAsSent(t *testing.T) {
	t.Parallel()
	url := serve(t, mirror)
	r := plain(t, url)
	const target = "/a//b%2Fc/%zz;v=1/.well?x=%20+y&x=2&&flag"
	large := strings.Repeat("z", 32<<10)
	// Go's server refuses %zz, which the scripted test below covers.
	valid := strings.Replace(target, "%zz", "%7e", 1)
	got := r.dial("PROPFIND " + valid + " HTTP/1.1\r\nHost: localhost:1\r\n" +
		"X-Twice: 1\r\nx-twice: 2\r\nCookie: a=1;b=\"2\"; flag\r\nX-Empty:\r\nX-Large: " + large + "\r\n" +
		"Connection: keep-alive, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nTE: trailers\r\nUpgrade: h2c\r\nProxy-Authorization: p\r\n" +
		"X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: gopher\r\n\r\n").answer().seen(t)
	want := seen{Method: "PROPFIND", Target: valid, Host: strings.TrimPrefix(url, "http://"), Body: []byte{}, Header: http.Header{
		"X-Twice": {"1", "2"}, "Cookie": {`a=1;b="2"; flag`}, "X-Empty": {""}, "X-Large": {large},
		"X-Forwarded-For": {"192.0.2.1, 127.0.0.1"}, "X-Forwarded-Host": {"localhost:1"}, "X-Forwarded-Proto": {"http"},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the backend got\n%.100v\nwant\n%.100v", got, want)
	}

	firstLine := plain(t, script(t, func(w wire) {
		line, _ := w.ReadString('\n')
		w.say("HTTP/1.1 200 OK\r\n\r\n" + line)
	}))
	firstLine.dial("GET "+target+" HTTP/1.1\r\nHost: localhost\r\n\r\n").answer().want(t, 200, "GET "+target+" HTTP/1.1")
	firstLine.dial("GET http://localhost/p? HTTP/1.1\r\nHost: localhost\r\n\r\n").answer().want(t, 200, "GET /p? HTTP/1.1")
}

func TestAnswerArrivesAsSent(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("z", 32<<10)
	r := plain(t, saying(t, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 299 Fine\r\nDate: long ago\r\nSet-Cookie: a=1\r\nSet-Cookie: a=2\r\n"+
		"X-Twice: 1\r\nX-Twice: 2\r\nX-Large: "+large+"\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\n"+
		"X-Variant: forged\r\nX-Variant: again\r\nTrailer: X-Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX-Sum: 7\r\n\r\n"))
	client := r.dial("")
	for id := range 2 { // the client's connection outlives the backend's
		client.say("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
		a := client.answer().want(t, 299, "ok")
		want := http.Header{
			"Date": {"long ago"}, "Set-Cookie": {"a=1", "a=2"}, "X-Twice": {"1", "2"}, "X-Large": {large},
			"X-Split": {"s"}, "X-Variant": {"v"}, "X-Prediction-Id": {fmt.Sprint(id + 1)},
		}
		if !reflect.DeepEqual(a.header, want) || a.trailer.Get("X-Sum") != "7" {
			t.Errorf("got %.100v and trailer %v", a.header, a.trailer)
		}
	}
}

func TestAnswersOfEveryFraming(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		method, sent string
		status       int
		body, length string
	}{
		"HEAD":         {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 42\r\n\r\n", 200, "", "42"},
		"HEAD chunked": {"HEAD", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", 200, "", ""},
		"204":          {"DELETE", "HTTP/1.1 204 No Content\r\n\r\n", 204, "", ""},
		"304":          {"GET", "HTTP/1.1 304 Not Modified\r\nEtag: x\r\n\r\n", 304, "", ""},
		"empty":        {"GET", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 200, "", "0"},
		"no length":    {"GET", "HTTP/1.1 200 OK\r\n\r\nuntil the end", 200, "until the end", ""},
		"HTTP/1.0":     {"GET", "HTTP/1.0 200 OK\r\n\r\nold", 200, "old", ""},
		"compressed":   {"GET", "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + zipped("{}"), 200, zipped("{}"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := plain(t, script(t, func(w wire) {
				w.request()
				if w.say(c.sent); c.body == "" {
					w.request() // a proxy that waits for a body waits here
				}
			}))
			a := r.do(r.request(c.method, "/", "")).want(t, c.status, c.body)
			if got := a.header.Get("Content-Length"); got != c.length || a.body != c.body || a.header.Get("Content-Type") != "" {
				t.Errorf("got %q with %v", a.body, a.header)
			}
			r.wantOutcome(split.Success, 0)
		})
	}
}

func TestAFullReadBufferDoesNotWaitForMore(t *testing.T) {
	t.Parallel()
	const head, size = "HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\n", 9000
	answer, begun := head+strings.Repeat("x", size), make(chan struct{})
	r := plain(t, script(t, func(w wire) {
		w.request()
		w.say(answer[:4096])
		<-begun
		w.say(answer[4096:])
	}))
	client := r.dial("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	_, err := client.Peek(4000)
	if close(begun); err != nil {
		t.Fatal(err)
	}
	client.answer().want(t, 200, answer[len(head):])
}

func TestOldClientGetsNoChunks(t *testing.T) {
	t.Parallel()
	r := plain(t, saying(t, chunkedHead+"2\r\nok\r\n0\r\n\r\n"))
	if got := string(must(io.ReadAll(r.dial("GET / HTTP/1.0\r\n\r\n")))); !strings.HasSuffix(got, "\r\n\r\nok") || strings.Contains(got, "chunked") {
		t.Errorf("got %q", got)
	}
	r.wantOutcome(split.Success, 0)

	cut := plain(t, saying(t, chunkedHead+"2\r\nok\r\n"))
	if got, err := io.ReadAll(cut.dial("GET / HTTP/1.0\r\n\r\n")); err == nil {
		t.Errorf("a cut answer ended cleanly: %q", got)
	}
}

func TestPipelinedAndContinuedRequests(t *testing.T) {
	t.Parallel()
	r := plain(t, serve(t, mirror))
	client := r.dial("POST /1 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\naGET /2 HTTP/1.1\r\nHost: localhost\r\n\r\n")
	if first, second := client.answer().seen(t), client.answer().seen(t); string(first.Body) != "a" || second.Target != "/2" {
		t.Errorf("got %v and %v", first, second)
	}
	client.say("POST / HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
	client.answer().want(t, http.StatusContinue, "")
	client.say("hi")
	if got := client.answer().seen(t); string(got.Body) != "hi" || got.Header.Get("Expect") != "" {
		t.Errorf("got %v", got)
	}
}

func TestBaseURLsJoinAsSDKsWould(t *testing.T) {
	t.Parallel()
	url := serve(t, mirror)
	r := newRig(t, "127.0.0.1:0", nil)
	for _, c := range []struct{ protocol, base, sent, want string }{
		{"openai", "", "/v1/models", "/v1/models"},
		{"openai", "/v1", "/v1/models", "/v1/models"},
		{"openai", "/v1/", "/models", "/v1/models"},
		{"openai", "/v1beta/openai/", "/v1/models", "/v1beta/openai/models"},
		{"openai", "/openai/v1", "/openai/v1/models", "/openai/v1/models"},
		{"openai", "/d/x?api-version=2", "/v1/models?a=1&api-version=1", "/d/x/models?api-version=2&a=1"},
		{"anthropic", "/claude", "/v1/models", "/claude/v1/models"},
		{"anthropic", "/v1", "/v1/models", "/v1/models"},
		{"http", "/api/v2", "/v2/infer", "/api/v2/infer"},
		{"http", "/v1", "/v10/x", "/v1/v10/x"},
		{"http", "/api", "/api/x", "/api/api/x"},
	} {
		r.Publish(r.compile(oneVariant, fmt.Sprintf(`"url": %q, "protocol": %q`, url+c.base, c.protocol)))
		if got := r.post(c.sent, "").seen(t).Target; got != c.want {
			t.Errorf("%s backend at %q got %s for %s, want %s", c.protocol, c.base, got, c.sent, c.want)
		}
	}
}

func TestRedirectsStayOnTheGateway(t *testing.T) {
	t.Parallel()
	r := plain(t, serve(t, func(w http.ResponseWriter, q *http.Request) {
		http.Redirect(w, q, strings.ReplaceAll(q.Header.Get("To"), "self", q.Host), http.StatusTemporaryRedirect)
	}))
	for to, want := range map[string]string{"http://self/predict/?a=1": "/predict/?a=1", "https://example.com/x": "https://example.com/x"} {
		if got := r.post("/predict", "", "To", to).header.Get("Location"); got != want {
			t.Errorf("redirected to %q, want %q", got, want)
		}
	}
}

func trust(t *testing.T, server *httptest.Server) string {
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestTLSOnBothSides(t *testing.T) {
	t.Parallel()
	backend := httptest.NewTLSServer(http.HandlerFunc(mirror))
	defer backend.Close()
	r := newRig(t, "127.0.0.1:0", &tls.Config{Certificates: backend.TLS.Certificates})
	post := func(body string) answer {
		return read(backend.Client().Post("https://"+r.address, "", strings.NewReader(body))) //nolint:bodyclose // read closes it
	}
	r.Publish(r.compile(oneVariant, fmt.Sprintf(`"url": %q`, backend.URL)))
	post("").want(t, 502, "certificate that is not trusted")

	r.Publish(r.compile(oneVariant, fmt.Sprintf(`"url": %q, "ca_file": %q`, backend.URL, trust(t, backend))))
	for _, body := range []string{"hi", noise(1 << 20)} {
		if got := post(body).seen(t); string(got.Body) != body || got.Header.Get("X-Forwarded-Proto") != "https" {
			t.Errorf("the backend got %d bytes and %v", len(got.Body), got.Header)
		}
	}
}

func TestHTTPSProxy(t *testing.T) {
	backend := httptest.NewTLSServer(http.HandlerFunc(mirror))
	defer backend.Close()
	asked := make(chan string, 1)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	t.Setenv("HTTPS_PROXY", script(t, func(w wire) {
		asked <- must(http.ReadRequest(w.Reader)).RequestURI
		far := must(net.Dial("tcp", backend.Listener.Addr().String()))
		defer func() { _ = far.Close() }()
		w.say("HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, w) }()
		_, _ = io.Copy(w.Conn, far)
	}))
	// Only the proxy above is ever dialled. The name is the one in the test certificate.
	r := start(t, oneVariant, fmt.Sprintf(`"url": "https://example.com", "ca_file": %q`, trust(t, backend)))
	if got, via := r.post("/", "").seen(t), <-asked; got.Host != "example.com" || via != "example.com:443" {
		t.Errorf("the proxy was asked for %s, and the backend for %s", via, got.Host)
	}
}

func TestIPv6OnBothSides(t *testing.T) {
	t.Parallel()
	inner := newRig(t, "[::1]:0", nil)
	inner.Publish(inner.compile(oneVariant, fmt.Sprintf(`"url": %q`, serve(t, mirror))))
	if got := plain(t, "http://"+inner.address).post("/", "").seen(t).Header.Get("X-Forwarded-For"); got != "127.0.0.1, ::1" {
		t.Errorf("forwarded for %q", got)
	}
}

func TestWebSocketIsTunnelled(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	r := plain(t, script(t, func(w wire) {
		defer close(closed)
		if q := must(http.ReadRequest(w.Reader)); q.Header.Get("Upgrade") == "websocket" && q.Header.Get("Sec-Websocket-Key") == "k" {
			w.say("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: a\r\n\r\nhello\n")
			_, _ = io.Copy(w.Conn, w.Reader)
		}
	}))
	client := r.dial("GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: k\r\n\r\nearly\n")
	h := client.answer().want(t, http.StatusSwitchingProtocols, "").header
	if h.Get("Upgrade") != "websocket" || h.Get("Connection") != "Upgrade" || h.Get("Sec-Websocket-Accept") != "a" || h.Get("X-Variant") != "v" {
		t.Errorf("handshake %v", h)
	}
	r.wantOutcome(split.Success, 0)
	client.say("late\n")
	for _, want := range []string{"hello\n", "early\n", "late\n"} {
		if got, err := client.ReadString('\n'); got != want {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
	}
	_ = client.Close()
	<-closed
	r.recorded(1)
}
