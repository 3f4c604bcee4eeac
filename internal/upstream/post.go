package upstream

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/split"
)

const maxReply = 32 << 20

// Reply is a whole answer.
type Reply struct {
	Status      int
	ContentType string
	Body        []byte
	// RetryAfter is how long the backend asked to wait, or 0.
	RetryAfter time.Duration
}

// Post sends JSON on the gateway's own behalf and reads the whole answer. A
// failure is an [*Error] or the context's.
func (b *Backend) Post(ctx context.Context, path string, body []byte) (Reply, error) {
	var header fasthttp.ResponseHeader
	call := Call{Body: body, Header: &header, Canceller: new(Canceller)}
	defer context.AfterFunc(ctx, call.Canceller.Cancel)()

	target := Target{Method: []byte(http.MethodPost), Path: []byte(path)}
	if at := strings.IndexByte(path, '?'); at >= 0 {
		target.Path, target.Query = target.Path[:at], target.Path[at:]
	}
	call.Head = b.AppendHead(nil, target)
	for name, value := range b.JSONHeaders() {
		if !b.Sets([]byte(name)) {
			call.Head = AppendHeader(call.Head, name, value)
		}
	}
	reply, err := b.fetch(&call)
	if err != nil && ctx.Err() != nil {
		return Reply{}, ctx.Err()
	}
	return reply, err
}

// JSONHeaders returns the headers that a JSON request to this backend needs.
func (b *Backend) JSONHeaders() map[string]string {
	headers := map[string]string{"Content-Type": "application/json", "User-Agent": "turnout"}
	if b.Spec.Protocol == split.Anthropic {
		headers["Anthropic-Version"] = "2023-06-01"
	}
	return headers
}

func (b *Backend) fetch(call *Call) (Reply, error) {
	if err := b.Send(call, time.Now()); err != nil {
		return Reply{}, err
	}
	defer func() { call.Close(time.Now()) }()
	reply := Reply{Status: call.Header.StatusCode(), ContentType: string(call.Header.ContentType()), RetryAfter: retryAfter(call.Header)}
	for {
		p, last, err := call.Next()
		if err != nil {
			return Reply{}, err
		}
		if reply.Body = append(reply.Body, p...); len(reply.Body) > maxReply {
			return Reply{}, errTooLarge
		}
		if last {
			return reply, nil
		}
	}
}

func retryAfter(h *fasthttp.ResponseHeader) time.Duration {
	if ms, err := strconv.ParseFloat(string(h.Peek("Retry-After-Ms")), 64); err == nil && ms > 0 {
		return time.Duration(ms * float64(time.Millisecond))
	}
	text := string(h.Peek("Retry-After"))
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		return time.Duration(seconds * float64(time.Second))
	}
	if at, err := http.ParseTime(text); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
