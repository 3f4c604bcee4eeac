package faults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// conduct is how a model treats a request.
type conduct string

const (
	sound    conduct = "sound"
	trickles conduct = "trickle" // slow, but whole
	resets   conduct = "reset"   // having read the request
	stalls   conduct = "stall"
	cuts     conduct = "cut"        // resets halfway through the answer
	halts    conduct = "halt"       // stalls halfway through the answer
	overlong conduct = "overlong"   // announces more bytes than it sends
	overruns conduct = "overrun"    // sends a second answer behind the announced length
	unended  conduct = "unfinished" // ends a stream cleanly, without its last event
)

// spoils reports whether a client can get no whole answer from this conduct.
func (c conduct) spoils() bool { return c != sound && c != trickles && c != overruns }

const (
	requestHeader = "X-Request"
	// conductHeader lets a client choose the conduct for one request.
	conductHeader = "X-Conduct"
	streamPath    = "/v1/chat/completions"
)

// answerTo is the only whole answer to a request. It names the request, so that
// an answer which reaches the wrong client shows.
func answerTo(request string, stream bool) []string {
	if !stream {
		return []string{`{"request": "` + request + `", `, `"predictions": [1]}`}
	}
	event := `data: {"choices": [{"index": 0, "delta": {"content": %q}, "finish_reason": %s}]}` + "\n\n"
	return []string{fmt.Sprintf(event, "for ", "null"), fmt.Sprintf(event, request, "null"), fmt.Sprintf(event, ".", `"stop"`), "data: [DONE]\n\n"}
}

// model is a backend whose conduct can be changed while it serves.
type model struct {
	url     string
	conduct atomic.Pointer[conduct]
}

// startModel tells witness of each request, before answering it.
func startModel(t *testing.T, witness func(*http.Request, conduct)) *model {
	m := new(model)
	m.conduct.Store(new(sound))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		c := *m.conduct.Load()
		if chosen := r.Header.Get(conductHeader); chosen != "" {
			c = conduct(chosen)
		}
		witness(r, c)
		c.serve(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.url = server.URL
	return m
}

func (c conduct) serve(w http.ResponseWriter, r *http.Request) {
	stream := r.URL.Path == streamPath
	pieces := answerTo(r.Header.Get(requestHeader), stream)
	whole, kind := strings.Join(pieces, ""), "application/json"
	if stream {
		kind = "text/event-stream"
	}
	w.Header().Set("Content-Type", kind)
	wire := http.NewResponseController(w)
	switch c {
	case resets, stalls:
		pieces = nil
	case cuts, halts, unended:
		pieces = pieces[:1]
	case overlong:
		pieces = pieces[:1]
		w.Header().Set("Content-Length", fmt.Sprint(len(whole)))
	case overruns:
		const answer = "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s"
		conn, _, _ := wire.Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, answer+answer, kind, len(whole), whole, kind, len("stray"), "stray")
		_, _ = conn.Read(make([]byte, 1)) // until the gateway closes it, or wrongly uses it again
		return
	case trickles:
		pieces = strings.SplitAfter(whole, " ")
	}
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
		if stream || c != sound {
			_ = wire.Flush()
		}
		if c == trickles {
			time.Sleep(10 * time.Millisecond)
		}
	}
	switch {
	case c == stalls, c == halts:
		<-r.Context().Done()
	case c == resets, c == cuts, c == unended && !stream:
		conn, _, _ := wire.Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	}
}
