package protocol

import (
	"bytes"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Reading says how to read one answer. Its slices are not kept.
type Reading struct {
	API API
	// Strict is set for an LLM backend, whose answer fails by an error event or a missing ending.
	Strict                bool
	ContentType, Encoding []byte
	HideUsage             bool
	// Keep retains the answer, up to MaxKept, for a schema, the judge or a prediction source.
	Keep bool
}

// Result is what an answer held.
type Result struct {
	Usage   split.Usage
	Failure split.Failure // CutShort or ErrorEvent
	// Body is the decoded body of an answer that was not streamed. Text is an
	// LLM's text, or else the body or the events' data. Both need Keep.
	Body, Text []byte
	// ToolCall is set when the model only called a tool. Text then holds the arguments.
	ToolCall bool
	// Unread is set when the answer was too large to keep or in an unknown
	// encoding. Body and Text are then nil, and say nothing about its worth.
	Unread bool
}

type framing uint8

const (
	whole   framing = iota // one document
	events                 // server-sent events
	lines                  // a JSON document on each line
	ignored                // holds nothing to read
)

// Reader follows an answer on its way to the client, in bounded memory unless
// it keeps the answer. The zero value is ready for Reset.
type Reader struct {
	state
	held    window // the answer or event so far
	out     []byte // what the client gets, when that differs from what came
	joined  []byte // an event's data lines
	words   words
	decoder decoder
}

// state is the part of a Reader that starts afresh with each answer.
type state struct {
	api                API
	framing            framing
	strict, hide, keep bool
	compressed         bool

	midLine                  bool // the event's current line has content
	sawToken, ended, errored bool
	finished, unread         bool
	counts                   counts
	body                     []byte
}

// Reset starts on a new answer.
func (r *Reader) Reset(how Reading) {
	r.decoder.reset()
	r.held.reset()
	r.words.reset()
	r.out, r.joined = spare(r.out), spare(r.joined)
	r.state = state{api: how.API, strict: how.Strict, keep: how.Keep, framing: framingOf(how)}
	r.hide = how.HideUsage && r.framing == events
	if len(how.Encoding) > 0 && r.framing != ignored {
		r.startDecoding(how.Encoding)
	}
}

func framingOf(how Reading) framing {
	kind, _, _ := bytes.Cut(how.ContentType, []byte(";"))
	is := func(name string) bool { return len(kind) == len(name) && bytes.EqualFold(kind, []byte(name)) }
	switch kind = bytes.TrimSpace(kind); {
	case string(kind) == "application/json":
		return whole
	case is("text/event-stream"):
		return events
	case is("application/x-ndjson"), is("application/ndjson"), is("application/jsonl"):
		return lines
	case how.Keep, how.API != Opaque, len(kind) == 0, is("text/plain"), is("application/json"), endsWith(kind, "+json"):
		return whole
	}
	return ignored
}

// Streaming reports whether the answer is a stream of events or of JSON lines.
func (r *Reader) Streaming() bool { return r.framing == events || r.framing == lines }

// Decodes reports whether Feed returns a compressed answer decompressed, which
// it must to hide the usage. The client must then get no Content-Encoding.
func (r *Reader) Decodes() bool { return r.compressed && r.hide }

// SawToken reports whether generated content has passed, as opposed to a role or a ping.
func (r *Reader) SawToken() bool { return r.sawToken }

// Feed reads the next piece and returns what the client gets, which is p itself
// unless usage is being hidden. It is valid until the next call.
func (r *Reader) Feed(p []byte, last bool) []byte {
	if r.framing == ignored || r.finished {
		return p
	}
	r.out = r.out[:0]
	switch {
	case r.compressed:
		r.decoder.feed(p, last)
	case last && r.framing == whole && len(r.held.buf) == 0:
		r.finished = true
		r.readWhole(p)
	default:
		r.take(p)
	}
	if last {
		r.finish()
	}
	if r.hide {
		return r.out
	}
	return p
}

// take reads a piece of the decoded answer.
func (r *Reader) take(p []byte) {
	if r.framing == whole {
		r.held.add(p, r.limit())
	} else {
		r.takeEvents(p)
	}
}

func (r *Reader) limit() int {
	if r.keep {
		return MaxKept
	}
	return maxWhole
}

func (r *Reader) finish() {
	if r.finished {
		return
	}
	r.finished = true
	r.decoder.stop()
	switch {
	case r.Streaming():
		r.endHeldEvent() // some servers leave out the last blank line
	case r.held.clipped:
		r.readClipped(r.held.ends())
	default:
		r.readWhole(r.held.buf)
	}
}

func (r *Reader) readWhole(body []byte) {
	r.body = body
	r.sawToken = r.api.Generates() && len(body) > 0
	body = body[firstValue(body):]
	found := r.counts.find(body)
	if !found && index(body, `eval_count"`, 4) >= 0 {
		r.counts.readOllama(body)
	}
	if r.strict && (!found || r.api == Responses) {
		r.errored = isError(field(body, "error"))
	}
}

// isError tells an error from the empty values that some servers send for none.
func isError(value []byte) bool {
	return (isObject(value) || isString(value)) && len(value) > len("{}")
}

// Result ends the reading and frees its decompressor. What it returns is valid
// until Reset, and while the last piece fed is untouched.
func (r *Reader) Result() Result {
	if r.framing == ignored {
		return Result{}
	}
	r.finish()
	result := Result{Usage: r.counts.usage(), Failure: r.failure(), Unread: r.keep && r.unread}
	if r.decoder.gaveUp {
		result.Usage, result.Unread = split.Usage{}, r.keep
	}
	if !r.keep || result.Unread {
		return result
	}
	if r.framing == whole {
		r.words.reset()
		result.Body, result.Text = r.body, r.body
		if (r.api == Opaque && !r.strict) || !r.words.readAnswer(r.body[firstValue(r.body):]) {
			return result
		}
	}
	result.Text, result.ToolCall = r.words.result()
	return result
}

func (r *Reader) failure() split.Failure {
	switch {
	case r.Decodes() && (r.decoder.gaveUp || r.decoder.corrupt):
		return split.CutShort // the client did not get the rest
	case !r.strict:
		return 0
	case r.errored:
		return split.ErrorEvent
	case r.decoder.gaveUp:
		return 0
	case r.decoder.corrupt, r.Streaming() && r.api.Generates() && !r.ended:
		return split.CutShort
	}
	return 0
}
