// Package wire times what the request path does to bodies: go test -bench . ./bench/wire
package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	sentence = "The quick brown fox jumps over the lazy dog, and then it goes home.\\n"
	chunk    = `data: {"id":"chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT","object":"chat.completion.chunk","created":1741569952,` +
		`"model":"gpt-4.1-mini","system_fingerprint":"fp_44709d6fcb","choices":[{"index":0,"delta":{"content":" word"},` +
		`"logprobs":null,"finish_reason":null}],"usage":null}` + "\n\n"
)

func prose(size int) string { return strings.Repeat(sentence, size/len(sentence)) }

func request(size int) []byte {
	return []byte(`{"model":"gpt-4.1","messages":[{"role":"system","content":"Be helpful."},{"role":"user","content":"` +
		prose(size-130) + `"}],"temperature":0.7,"user":"user-12345"}`)
}

func BenchmarkEntityModelAndUsage(b *testing.B) {
	body := request(1 << 10)
	answer := []byte(`{"id":"chatcmpl-1","object":"chat.completion","model":"gpt-4.1","choices":[{"index":0,"message":{"role":"assistant","content":"` +
		prose(750) + `"},"finish_reason":"stop"}],"usage":{"prompt_tokens":219,"completion_tokens":160,"total_tokens":379,"prompt_tokens_details":{"cached_tokens":0}}}`)
	user, model := protocol.ParsePath("user"), protocol.ParsePath("model")
	how := protocol.Reading{API: protocol.Chat, Strict: true, ContentType: []byte("application/json")}
	var d protocol.Document
	var r protocol.Reader
	for b.Loop() {
		d.Reset(body)
		r.Reset(how)
		r.Feed(answer, true)
		if protocol.Text(d.Get(user)) == nil || protocol.Text(d.Get(model)) == nil || !r.Result().Usage.Known {
			b.Fatal("not found")
		}
	}
}

func BenchmarkStreamedEvent(b *testing.B) {
	var r protocol.Reader
	r.Reset(protocol.Reading{API: protocol.Chat, Strict: true, HideUsage: true, ContentType: []byte("text/event-stream")})
	event := []byte(chunk)
	for b.Loop() {
		r.Feed(event, false)
	}
}

func BenchmarkRewrite(b *testing.B) {
	catalog := &split.Catalog{Backends: map[string]*split.Backend{"llm": {Protocol: split.OpenAI}}}
	r, err := protocol.NewRewriter(&split.Variant{Backend: "llm", Model: "gpt-4.1-mini", SystemPrompt: "Answer in two sentences."}, catalog)
	if err != nil {
		b.Fatal(err)
	}
	for _, kb := range []int{1, 100, 1000, 10000} {
		b.Run(fmt.Sprintf("%dKB", kb), func(b *testing.B) {
			body, dst := request(kb<<10), make([]byte, 0, (kb+1)<<10)
			b.SetBytes(int64(len(body)))
			var d protocol.Document
			for b.Loop() {
				d.Reset(body)
				if _, err := r.Rewrite(dst, &d, protocol.Chat); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
