package protocol

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"
	"pgregory.net/rapid"

	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	jsonType, sseType, linesType = "application/json", "text/event-stream; charset=utf-8", "application/x-ndjson"

	chatUsage  = `"usage":{"prompt_tokens":10,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":1}}`
	itemsUsage = `"usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":4,"cache_write_tokens":1},"output_tokens":3}`
	roleChunk  = `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":""}}],"usage":null}` + "\n\n"
	chatChunks = ": ping\n\n" + `data: {"choices":[],"prompt_filter_results":[]}` + "\n\n" + roleChunk +
		`data: {"choices":[{"index":0,"delta":{"content":"\"error\" \ud83d"}}],"usage":null}` + "\n\n" +
		`data: {"choices":[{"index":1,"delta":{"content":"other"}}]}` + "\n\n" +
		`data:{"choices":[{"index":0,` + "\n" + `data: "delta":{"content":"\ude00"}}]}` + "\n\n"
	usageChunk = `data: {"choices":[],` + chatUsage + "}\n\n"
	done       = "data: [DONE]\n\n"
	said       = `"error" 😀`
	saidJSON   = `"\"error\" 😀"`

	messageEvents = "event: message_start\n" +
		`data: {"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":4,"cache_creation_input_tokens":1,"output_tokens":1}}}` + "\n\n" +
		`data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":` + saidJSON + "}}\n\n"
	responseEvents = `data: {"type":"response.created","response":{"error":null,"usage":null}}` + "\n\n" +
		`data: {"type":"response.output_text.delta","delta":` + saidJSON + "}\n\n"
)

var (
	cachedUsage = split.Usage{Known: true, Input: 10, Cached: 4, CacheWrite: 1, Output: 3}
	plainUsage  = split.Usage{Known: true, Input: 10, Output: 3}
)

type answer struct {
	name, kind string
	api        API
	body       string
	usage      split.Usage
	failure    split.Failure
	text       string
}

var answers = []answer{
	{"chat", jsonType, Chat, `{"choices":[{"message":{"content":` + saidJSON + `}}],` + chatUsage + `,"timings":{"n":1}}`, cachedUsage, 0, said},
	{"responses", jsonType, Responses, `{"error":null,"output":[{"type":"reasoning"},{"type":"message","content":[{"type":"output_text","text":` + saidJSON + `}]}],` + itemsUsage + `}`, cachedUsage, 0, said},
	{"messages", jsonType, Messages, `{"usage" : {"input_tokens":5,"cache_read_input_tokens":4,"cache_creation_input_tokens":1,"output_tokens":3},"content":[{"type":"tool_use","input":{"usage":{"input_tokens":9}}}]}`, cachedUsage, 0, `{"usage":{"input_tokens":9}}`},
	{"embeddings", jsonType, Embeddings, `{"data":[],"usage":{"prompt_tokens":10}}`, split.Usage{Known: true, Input: 10}, 0, `{"data":[],"usage":{"prompt_tokens":10}}`},
	{"usage in the text", jsonType, Chat, `{"choices":[{"message":{"content":"\"usage\":{\"prompt_tokens\":1}"}}]}`, split.Usage{}, 0, `"usage":{"prompt_tokens":1}`},
	{"negative counts", jsonType, Chat, `{"choices":[],"usage":{"prompt_tokens":-5}}`, split.Usage{}, 0, ""},
	{"error in a 200", jsonType, Chat, `{"error":{"message":"x"}}`, split.Usage{}, split.ErrorEvent, `{"error":{"message":"x"}}`},
	{"ollama", jsonType, Chat, `{"message":{"content":` + saidJSON + `},"done":true,"prompt_eval_count":10,"eval_count":3}`, plainUsage, 0, said},
	{"chat stream", sseType, Chat, chatChunks + usageChunk + done, cachedUsage, 0, said},
	{"no last blank line", sseType, Chat, chatChunks + usageChunk + "data: [DONE]", cachedUsage, 0, said},
	{"running usage", sseType, Chat, `data: {"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":10,"completion_tokens":1}}` + "\n\n" + `data: {"choices":[{"delta":{}}],"usage":{"prompt_tokens":10,"completion_tokens":3}}` + "\n\n" + done, plainUsage, 0, "a"},
	{"chat cut", sseType, Chat, chatChunks, split.Usage{}, split.CutShort, said},
	{"chat error", sseType, Chat, chatChunks + `data: {"id":"x","error":{"message":"x"}}` + "\n\n" + done, split.Usage{}, split.ErrorEvent, said},
	{"messages stream", sseType, Messages, messageEvents + `data: {"type":"message_delta","usage":{"input_tokens":null,"output_tokens":3}}` + "\n\n" + `data: {"type":"message_stop"}` + "\n\n", cachedUsage, 0, said},
	{"messages cut", sseType, Messages, messageEvents, split.Usage{}, split.CutShort, said},
	{"messages error", sseType, Messages, messageEvents + "event: error\ndata: overloaded\n\n", split.Usage{}, split.ErrorEvent, said},
	{"responses stream", sseType, Responses, responseEvents + `data: {"type":"response.completed","response":{` + itemsUsage + "}}\n\n", cachedUsage, 0, said},
	{"responses failed", sseType, Responses, responseEvents + `data: {"type":"response.failed","response":{}}` + "\n\n", split.Usage{}, split.ErrorEvent, said},
	{"ollama stream", linesType, Chat, `{"message":{"content":` + saidJSON + `},"done":false}` + "\n" + `{"done":true,"prompt_eval_count":10,"eval_count":3}` + "\n", plainUsage, 0, said},
	{"ollama error", linesType, Chat, `{"error":"no memory"}` + "\n", split.Usage{}, split.ErrorEvent, ""},
}

// read feeds body in pieces of the sizes that next gives, and returns what the client got.
func read(r *Reader, how Reading, body []byte, next func() int) (string, Result) {
	r.Reset(how)
	var out, scratch []byte
	for last := false; !last; {
		n := min(next(), len(body))
		scratch = append(scratch[:0], body[:n]...) // as a proxy reuses its buffer
		body, last = body[n:], n == len(body)
		out = append(out, r.Feed(scratch, last)...)
	}
	return string(out), r.Result()
}

func pieces(size int) func() int { return func() int { return size } }

func compress(encoding, body string) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "Deflate":
		w, _ = flate.NewWriter(&out, 1)
	case "br":
		w, _ = brotli.NewWriter(&out, 1)
	case "zstd":
		w, _ = zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
	default:
		return []byte(body)
	}
	_, _ = io.WriteString(w, body)
	_ = w.Close()
	return out.Bytes()
}

func TestAnswersReadAlikeHoweverTheyArrive(t *testing.T) {
	var r Reader
	for _, a := range answers {
		t.Run(a.name, rapid.MakeCheck(func(t *rapid.T) {
			encoding := rapid.SampledFrom([]string{"", "", "", "identity", "gzip", "deflate", "Deflate", "br", "zstd"}).Draw(t, "encoding")
			newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
			how := Reading{
				API: a.api, ContentType: []byte(a.kind), Encoding: []byte(encoding),
				Strict: rapid.Bool().Draw(t, "strict"), Keep: rapid.Bool().Draw(t, "keep"), HideUsage: a.api == Chat && rapid.Bool().Draw(t, "hide"),
			}
			sent := compress(encoding, strings.ReplaceAll(a.body, "\n", newline))
			sizes := rapid.IntRange(1, 2*len(sent))
			out, got := read(&r, how, sent, func() int { return sizes.Draw(t, "size") })

			want, wantOut := a, string(sent)
			if how.HideUsage && a.kind == sseType {
				wantOut = strings.ReplaceAll(strings.Replace(a.body, usageChunk, "", 1), "\n", newline)
			}
			if !how.Strict {
				want.failure = 0
			}
			if !how.Keep {
				want.text = ""
			}
			if out != wantOut || got.Usage != want.usage || got.Failure != want.failure || string(got.Text) != want.text {
				t.Fatalf("got %+v, %v, text %q; the client got %q", got.Usage, got.Failure, got.Text, out)
			}
		}))
	}
}

func TestARoleIsNotAToken(t *testing.T) {
	var r Reader
	r.Reset(Reading{API: Chat, ContentType: []byte(sseType)})
	if r.Feed([]byte(": ping\n\n"+roleChunk), false); r.SawToken() {
		t.Error("a role counted as a token")
	}
	if r.Feed([]byte(`data: {"choices":[{"delta":{"tool_calls":[{"index":0}]}}]}`+"\n\n"), false); !r.SawToken() {
		t.Error("a tool call did not count as a token")
	}
}

func TestLargeAnswersTakeBoundedMemory(t *testing.T) {
	long := `"` + strings.Repeat("long ", 1e5) + `"`
	for _, a := range []answer{
		{name: "usage last", kind: jsonType, api: Chat, body: `{"choices":` + long + `,` + chatUsage + `}`},
		{name: "usage first", kind: jsonType, api: Embeddings, body: `{` + chatUsage + `,"data":` + long + `}`},
		{name: "large ending", kind: sseType, api: Responses, body: responseEvents + `data: {"type":"response.completed","response":{"output":` + long + `,` + itemsUsage + "}}\n\n"},
		{name: "large chunk", kind: sseType, api: Chat, body: `data: {"choices":[{"text":` + long + "}]}\n\n" + usageChunk + done},
		{name: "long stream", kind: sseType, api: Chat, body: strings.Repeat(chatChunks, 2000) + usageChunk + done},
	} {
		for _, size := range []int{1000, 40000, 100000} {
			var r Reader
			out, got := read(&r, Reading{API: a.api, Strict: true, ContentType: []byte(a.kind), HideUsage: a.api == Chat}, []byte(a.body), pieces(size))
			if got.Usage != cachedUsage || got.Failure != 0 || out != strings.Replace(a.body, usageChunk, "", 1) {
				t.Errorf("%s by %d: got %+v and %d bytes", a.name, size, got, len(out))
			}
			if held := cap(r.held.buf) + cap(r.words.text); held > 2*maxWhole {
				t.Errorf("%s by %d: holds %d bytes", a.name, size, held)
			}
		}
	}
}

func TestUnreadableEncodings(t *testing.T) {
	cut := compress("gzip", answers[0].body)
	bomb := bytes.Repeat(compress("zstd", strings.Repeat(" ", 1<<20)), maxDecoded>>20+1)
	for _, c := range []struct {
		encoding string
		body     []byte
		failure  split.Failure
	}{{"gzip", cut[:len(cut)/2], split.CutShort}, {"zstd", bomb, 0}, {"unheard-of", cut, 0}} {
		var r Reader
		out, got := read(&r, Reading{API: Chat, Strict: true, ContentType: []byte(jsonType), Encoding: []byte(c.encoding)}, c.body, pieces(999))
		if out != string(c.body) || got.Usage.Known || got.Failure != c.failure {
			t.Errorf("%s: got %+v", c.encoding, got)
		}
	}
}

func TestTheRequestPathAllocatesNothing(t *testing.T) {
	var (
		r   Reader
		d   Document
		dst = make([]byte, 0, 1024)
	)
	rw := rewriter(t, split.Variant{Backend: "openai", Model: "m", SystemPrompt: "S", Template: "t@1"})
	request := []byte(`{"model":"x","stream":true,"messages":[{"role":"system","content":"a\n"}],"variables":{"name":"n"}}`)
	for _, a := range answers {
		how, body := Reading{API: a.api, Strict: true, ContentType: []byte(a.kind), HideUsage: true}, []byte(a.body)
		if n := testing.AllocsPerRun(5, func() {
			d.Reset(request)
			_, _ = rw.Rewrite(dst, &d, Chat)
			r.Reset(how)
			r.Feed(body, true)
			r.Result()
		}); n > 0 {
			t.Errorf("%s: %g allocations", a.name, n)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, a := range answers {
		f.Add([]byte(a.body), uint8(a.api), a.kind, uint8(7))
	}
	f.Fuzz(func(t *testing.T, body []byte, api uint8, kind string, size uint8) {
		how := Reading{API: API(api) % apiCount, Strict: true, ContentType: []byte(kind), HideUsage: true, Keep: size%2 == 0}
		var one, many Reader
		wantOut, want := read(&one, how, body, pieces(len(body)))
		out, got := read(&many, how, body, pieces(int(size)+1))
		if len(body) < maxWhole && (out != wantOut || got.Usage != want.Usage || got.Failure != want.Failure || !bytes.Equal(got.Text, want.Text)) {
			t.Fatalf("in pieces %q, %+v; whole %q, %+v", out, got, wantOut, want)
		}
	})
}
