package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

const (
	chunkedHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
	wholeAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	chatPath    = "/v1/chat/completions"
	chatPost    = "POST " + chatPath + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}"
	token       = `data: {"choices":[{"delta":{"content":"hi"}}]}` + "\n\n"
	done        = "data: [DONE]\n\n"
	lastChunk   = "0\r\n\r\n"
)

func chunk(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) }

func llm(t *testing.T, url, keys string) *rig {
	t.Helper()
	return start(t, oneVariant, fmt.Sprintf(`"url": %q, "protocol": "openai" %s`, url, keys))
}

func (w wire) await(t *testing.T, text string) {
	t.Helper()
	for seen := ""; !strings.Contains(seen, text); {
		line, err := w.ReadString('\n')
		if seen += line; err != nil {
			t.Fatalf("waiting for %q after %q: %v", text, seen, err)
		}
	}
}

func TestEventsAreFlushedOneByOne(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ head, event string }{
		"chunked":     {chunkedHead, chunk("data: 1\n\n")},
		"until close": {"HTTP/1.1 200 OK\r\nContent-Type: application/x-ndjson\r\n\r\n", "data: 1\n"},
		"with length": {"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 999\r\n\r\n", "data: 1\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			next := make(chan string)
			defer close(next)
			client := plain(t, script(t, func(w wire) {
				w.request()
				for text := range next {
					w.say(text)
				}
			})).dial(chatPost)
			next <- c.head
			client.await(t, "\r\n\r\n")
			for range 3 {
				next <- c.event
				client.await(t, "data: 1")
			}
		})
	}
}

func TestOnlyAnIdleStreamTimesOut(t *testing.T) {
	t.Parallel()
	const events = 30
	r := llm(t, script(t, func(w wire) {
		w.request()
		w.say(chunkedHead)
		for range events {
			w.say(chunk(token))
			time.Sleep(100 * time.Millisecond)
		}
		w.request()
	}), `, "timeouts": {"first_byte": "2s", "idle": "2s"}`)
	if a := r.post(chatPath, "{}"); a.err == nil || a.body != strings.Repeat(token, events) {
		t.Errorf("got %d events and %v, want %d and a broken connection", strings.Count(a.body, token), a.err, events)
	}
	if p := r.wantOutcome(split.Error, split.TimedOut); p.FirstToken == 0 || p.FirstToken > p.Latency-2*time.Second {
		t.Errorf("first token after %v of %v", p.FirstToken, p.Latency)
	}
}

func TestBackendFailuresBeforeAnAnswer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		url, timeout string
		status       int
		failure      split.Failure
	}{
		"refused":  {fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t)), "1m", 502, split.NoConnection},
		"closed":   {saying(t, ""), "1m", 502, split.NoConnection},
		"not HTTP": {saying(t, "SSH-2.0-OpenSSH\r\n\r\n"), "1m", 502, split.InvalidAnswer},
		"upgraded": {saying(t, "HTTP/1.1 101 Switching Protocols\r\n\r\n"), "1m", 502, split.InvalidAnswer},
		"silent":   {script(t, func(w wire) { _, _ = io.Copy(io.Discard, w.Reader) }), "50ms", 504, split.TimedOut},
	} {
		t.Run(name, func(t *testing.T) {
			r := llm(t, c.url, fmt.Sprintf(`, "timeouts": {"first_byte": %q}`, c.timeout))
			a := r.post(chatPath, "{}").want(t, c.status, `"type":"gateway_error"`)
			if strings.Contains(a.body, "127.0.0.1") || a.header.Get("X-Prediction-Id") != "1" {
				t.Errorf("got %s with %v", a.body, a.header)
			}
			r.wantOutcome(split.Error, c.failure)
		})
	}
}

func TestCutAnswerNeverLooksComplete(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]string{
		"short of its length": "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{}",
		"within a chunk":      chunkedHead + "99\r\ndata",
		"between chunks":      chunkedHead + chunk(token),
		"with a broken chunk": chunkedHead + chunk(token) + "xyz\r\n",
		"without its ending":  chunkedHead + chunk(token) + lastChunk,
		"closed early":        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + token,
	} {
		t.Run(name, func(t *testing.T) {
			r := llm(t, saying(t, sent), "")
			if a := r.post(chatPath, "{}"); a.err == nil {
				t.Errorf("the client got a clean %d %q", a.status, a.body)
			}
			r.wantOutcome(split.Error, split.CutShort)
		})
	}
}

func TestLeavingClientCancelsTheCall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sent, seen string
		outcome    split.Outcome
	}{
		"before the first byte": {"", "", split.Cancelled},
		"within a stream":       {chunkedHead + chunk(token), "data:", split.Cancelled},
		"after the ending":      {chunkedHead + chunk(token+done), "[DONE]", split.Success},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			arrived, ended := make(chan struct{}), make(chan error)
			r := llm(t, script(t, func(w wire) {
				w.request()
				w.say(c.sent)
				close(arrived)
				_, err := w.ReadByte()
				ended <- err
			}), "")
			client := r.dial(chatPost)
			<-arrived
			client.await(t, c.seen)
			_ = client.Close()
			if err := <-ended; err != io.EOF { //nolint:errorlint // a timeout is the failure
				t.Errorf("the backend saw %v", err)
			}
			r.wantOutcome(c.outcome, 0)
		})
	}
}

func TestClosedKeepAliveCostsNoRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer string
		after  time.Duration
	}{
		"at once":              {wholeAnswer, 0},
		"just after an answer": {wholeAnswer, time.Millisecond},
		"just after a stream":  {chunkedHead + chunk("ok") + lastChunk, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			var delivered atomic.Int64
			r := plain(t, script(t, func(w wire) {
				if w.request() {
					delivered.Add(1)
					w.say(c.answer)
					time.Sleep(c.after)
				}
			}))
			const calls = 200
			for range calls {
				r.post("/", "{}").want(t, 200, "ok")
			}
			if n := delivered.Load(); n != calls {
				t.Errorf("%d requests delivered, want %d", n, calls)
			}
		})
	}
}

// warm has the backend earn the pool's trust, so that connections are reused at once.
func (r *rig) warm() {
	for range 20 {
		r.post("/", "").want(r.t, 200, "ok")
		time.Sleep(55 * time.Millisecond)
	}
}

func TestRequestIsNeverDeliveredTwice(t *testing.T) {
	t.Parallel()
	var fatal, connections atomic.Int64
	r := plain(t, script(t, func(w wire) {
		connections.Add(1)
		for q, err := http.ReadRequest(w.Reader); err == nil; q, err = http.ReadRequest(w.Reader) {
			if q.URL.Path == "/" {
				w.say(wholeAnswer)
				continue
			}
			if fatal.Add(1); q.URL.Path == "/reset" {
				_ = w.Conn.(*net.TCPConn).SetLinger(0)
			}
			return
		}
	}))
	for i, path := range []string{"/close", "/reset"} {
		r.warm()
		r.do(r.request(http.MethodGet, path, "")).want(t, 502, "without an answer")
		if n := fatal.Load(); n != int64(i+1) {
			t.Errorf("after %s, %d fatal requests were delivered", path, n)
		}
	}
	if n := connections.Load(); n > 20 {
		t.Errorf("%d connections for 42 requests", n)
	}
}

// A close that crosses the request cannot be seen beforehand, only proved afterwards.
func TestRequestThatMissedIsSentOnANewConnection(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what the peer acknowledged")
	}
	t.Parallel()
	conns := make(chan wire, 64)
	r := plain(t, script(t, func(w wire) {
		conns <- w
		for w.request() {
			w.say(wholeAnswer)
		}
	}))
	r.warm()
	r.post("/", "").want(t, 200, "ok")
	for len(conns) > 0 {
		_ = (<-conns).Close()
	}
	r.post("/", "").want(t, 200, "ok")
}

func TestEarlyAnswerToALargeBodyArrives(t *testing.T) {
	t.Parallel()
	r := plain(t, script(t, func(w wire) {
		_, _ = http.ReadRequest(w.Reader)
		w.say("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
		<-t.Context().Done()
	}))
	r.post("/", strings.Repeat("x", 20<<20)).want(t, 413, "no")
	r.wantOutcome(split.Error, split.BadStatus)
}

func TestStalledBackendIsShedAndSparesOthers(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}, 3), make(chan struct{})
	url := serve(t, func(_ http.ResponseWriter, q *http.Request) {
		if q.URL.Path == "/slow" {
			arrived <- struct{}{}
			<-release
		}
	})
	r := start(t, `"backends": {"slow": {"url": %[1]q, "max_connections": 2}, "other": {"url": %[1]q}}, "DefaultBackend": "other",
		"splits": [{"name": "s", "match": {"path_prefix": "/slow"}, "variants": [{"name": "v", "backend": "slow"}]}]`, url)
	var waiting sync.WaitGroup
	for range 2 {
		waiting.Go(func() { r.post("/slow", "") })
		<-arrived
	}
	if a := r.post("/slow", "").want(t, 503, "backend_overloaded"); a.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	if a := r.post("/other", "").want(t, 200, ""); a.header.Get("X-Split") != "" {
		t.Errorf("the default backend's answer has %v", a.header)
	}
	close(release)
	waiting.Wait()
	r.post("/slow", "").want(t, 200, "")
}

// Neither answer fills a buffer in the test's time, so no write to the client fails.
func TestLeavingClientCancelsAnAnswerThatTrickles(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ head, drop string }{
		"with a length":   {"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n", " "},
		"within an event": {chunkedHead + chunk(token), chunk(" ")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ended := make(chan error)
			r := llm(t, script(t, func(w wire) {
				w.request()
				_, err := io.WriteString(w, c.head)
				for ; err == nil; time.Sleep(20 * time.Millisecond) {
					_, err = io.WriteString(w, c.drop)
				}
				ended <- err
			}), "")
			const body = `{"stream": true, "messages": []}` // its usage is hidden, so events are held until whole
			client := r.dial(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", chatPath, len(body), body))
			client.await(t, "\r\n\r\n")
			_ = client.Close()
			if err := <-ended; os.IsTimeout(err) {
				t.Fatal("the backend's call stayed open")
			}
			r.wantOutcome(split.Cancelled, 0)
		})
	}
}

func TestShutdownLetsAnswersFinish(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r := plain(t, script(t, func(w wire) {
		w.request()
		w.say(chunkedHead + chunk(token))
		<-release
		w.say(chunk(done) + lastChunk)
	}))
	unused, client := r.dial(""), r.dial(chatPost)
	client.await(t, "data:")
	stopped := make(chan error)
	go func() { stopped <- r.Shutdown(context.Background()) }()
	if _, err := unused.ReadByte(); err != io.EOF { //nolint:errorlint // a timeout is the failure
		t.Errorf("an idle connection saw %v", err)
	}
	close(release)
	client.await(t, "[DONE]\n\n\r\n"+lastChunk)
	if err := <-stopped; err != nil {
		t.Error(err)
	}
	r.wantOutcome(split.Success, 0)
}
