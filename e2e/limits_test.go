package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// sendEndless sends start, and then more until the gateway answers.
func sendEndless(t *testing.T, url, start, more string) harness.Response {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	harness.Must(t, err)
	defer conn.Close()
	harness.Must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	go func() {
		for _, err := io.WriteString(conn, start); err == nil; {
			_, err = io.WriteString(conn, more)
		}
	}()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return harness.Response{Err: err}
	}
	defer answer.Body.Close()
	return harness.Response{Status: answer.StatusCode}
}

// An input without an end shows that a refusal neither waits for the rest nor keeps it.
func TestEachLimitRefusesUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, fmt.Sprintf(`
limits: {max_body: 8MiB}
backends: {llm: {url: %q, protocol: openai}}
splits: [{name: s, sticky: true, variants: [{name: a, backend: llm, model: m}]}]
`, harness.StartBackend(t, harness.Answer(200, `{}`)).URL))
	if runtime.GOOS == "linux" && !harness.Race() { // the detector's own memory would count
		g.Limit(fmt.Sprint("data=", 512<<20))
	}
	const chat, chunked, announced = "/v1/chat/completions", "Transfer-Encoding: chunked\r\n\r\n", "Content-Length: 1000000000000\r\n\r\n"
	filler := strings.Repeat(" ", 0x8000)
	chunk := "8000\r\n" + filler + "\r\n"
	for _, c := range []struct {
		url, path, head, more string
		status                int
	}{
		{g.URL, chat, chunked, chunk, 413},
		{g.URL, chat, announced, filler, 413},
		{g.URL, chat, "X-Long: x", filler, 431},
		{g.URL, chat, "", "X-Many: x\r\n", 431},
		{g.URL, "/_gateway/feedback", chunked, chunk, 413},
		{g.AdminURL, "/api/v1/splits", chunked, chunk, 413},
		{g.AdminURL, "/api/v1/splits", "X-Long: x", filler, 431},
		{g.AdminURL, "/api/v1/feedback", announced, filler, 413},
		{g.AdminURL, "/api/v1/splits/s/predict", announced, filler, 413},
		{g.AdminURL, "/mcp", "Accept: application/json, text/event-stream\r\n" + chunked, chunk, 413},
	} {
		start := "POST " + c.path + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + c.head
		if got := sendEndless(t, c.url, start, c.more); got.Status != c.status {
			t.Errorf("%q got %v, want %d", start, got, c.status)
		}
	}

	var megabyte bytes.Buffer
	packer := gzip.NewWriter(&megabyte)
	_, _ = packer.Write(make([]byte, 1<<20)) // Close reports it
	harness.Must(t, packer.Close())
	g.Send(chat, strings.Repeat(megabyte.String(), 2000), "Content-Encoding", "gzip", "X-Entity-Id", "ann").Want(t, 413)
	g.Send(chat, "{}", "X-Entity-Id", strings.Repeat("x", 4097)).Want(t, 400)
	g.Send("/_gateway/feedback", "["+strings.Repeat("0,", 3<<20)+"0]").Want(t, 413)

	id := g.Send(chat, `{"messages": []}`, "X-Entity-Id", "ann").Want(t, 200).PredictionID()
	g.Send("/_gateway/feedback", fmt.Sprintf(`{"prediction_id": %q, "label": %q}`, id, filler+filler)).Want(t, 422)
}
