package protocol

import "bytes"

// takeEvents reads the events that p completes and holds the rest. Whole events
// are read where they lie.
func (r *Reader) takeEvents(p []byte) {
	for len(p) > 0 {
		n, complete := r.eventEnd(p)
		piece := p[:n]
		p = p[n:]
		if complete && len(r.held.buf) == 0 {
			r.pass(piece)
			continue
		}
		r.hold(piece)
		if complete {
			r.endHeldEvent()
		}
	}
}

// eventEnd returns how much of p belongs to the current event, and whether that ends it.
func (r *Reader) eventEnd(p []byte) (n int, complete bool) {
	for n < len(p) {
		switch p[n] {
		case '\n':
			n++
			if !r.midLine || r.framing == lines {
				r.midLine = false
				return n, true
			}
			r.midLine = false
		case '\r':
			n++
		default:
			r.midLine = true
			length := bytes.IndexByte(p[n:], '\n')
			if length < 0 {
				return len(p), false
			}
			n += length
		}
	}
	return n, false
}

// hold gathers part of an event. While usage is hidden the client gets only
// whole events, except those too large to be the usage.
func (r *Reader) hold(piece []byte) {
	if r.hide && !r.held.fits(piece, r.limit()) {
		if !r.held.clipped {
			r.out = append(r.out, r.held.buf...)
		}
		r.out = append(r.out, piece...)
	}
	r.held.add(piece, r.limit())
}

func (r *Reader) endHeldEvent() {
	if r.held.clipped {
		head, tail := r.held.ends()
		r.readClipped(r.dataOf(head), tail)
	} else {
		r.pass(r.held.buf)
	}
	r.held.reset()
}

// pass reads a whole event and hands it on, unless it is the usage to hide.
func (r *Reader) pass(event []byte) {
	onlyUsage := false
	if data := r.dataOf(event); len(data) > 0 && !r.routine(data) {
		onlyUsage = r.readEvent(data)
	}
	if r.hide && !onlyUsage {
		r.out = append(r.out, event...)
	}
}

// dataOf returns an event's data lines, joined.
func (r *Reader) dataOf(event []byte) []byte {
	if startsWith(event, byteOrderMark) {
		event = event[len(byteOrderMark):]
	}
	if r.framing == lines {
		return bytes.TrimSpace(event)
	}
	var data []byte
	for count := 0; len(event) > len("\r\n"); {
		line := event
		event = nil
		if end := bytes.IndexByte(line, '\n'); end >= 0 {
			line, event = line[:end], line[end+1:]
		}
		line = bytes.TrimSuffix(line, []byte("\r"))
		if !startsWith(line, "data:") {
			r.errored = r.errored || namesError(line)
			continue
		}
		line = bytes.TrimPrefix(line[len("data:"):], []byte(" "))
		if count++; count == 1 {
			data = line
			continue
		}
		if count == 2 {
			r.joined = append(r.joined[:0], data...)
		}
		r.joined = append(append(r.joined, '\n'), line...)
		data = r.joined
	}
	return data
}

// namesError reports whether a line other than data marks an error. Older llama.cpp servers send an error field.
func namesError(line []byte) bool {
	return string(line) == "event: error" || string(line) == "event:error" || startsWith(line, "error:")
}

// routine reports whether an event is surely one more token, which needs no parsing.
func (r *Reader) routine(data []byte) bool {
	if !r.sawToken || r.keep || r.framing == lines || data[0] != '{' {
		return false
	}
	if r.api == Responses || r.api == Messages {
		return startsWith(data, `{"type":"content_block_delta"`) || startsWith(data, `{"type":"response.output_text.delta"`)
	}
	if at := index(data, usageKey, usageKeyPivot); at >= 0 {
		rest := data[at:]
		if !startsWith(rest, `"usage":null`) || index(rest[1:], usageKey, usageKeyPivot) >= 0 {
			return false
		}
	}
	return !r.strict || index(data, `"error"`, 2) < 0
}

// event is the top-level values of an event or answer that say what it is.
type event struct {
	kind                               []byte
	choices, delta, message, err, done []byte
	response, usage                    []byte
}

func parseEvent(data []byte) event {
	var e event
	for c := walk(data[skipSpace(data, 0):]); c.next(); {
		switch value := notNull(c.value()); string(c.key) {
		case "type":
			e.kind = inside(value)
		case "choices":
			e.choices = value
		case "delta":
			e.delta = value
		case "message":
			e.message = value
		case "error":
			e.err = value
		case "done":
			e.done = value
		case "response":
			e.response = value
		case "usage":
			e.usage = value
		}
	}
	return e
}

// readEvent takes what an event says, and reports whether that was usage alone.
func (r *Reader) readEvent(data []byte) (onlyUsage bool) {
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		r.ended = r.ended || (r.api != Responses && r.api != Messages)
		return false
	}
	e := parseEvent(data)
	r.note(&e)
	found := r.counts.find(data)
	if string(e.kind) == "message_start" {
		r.counts.known = false // the output is counted only at the end
	}
	if isTrue(e.done) && !found {
		r.counts.readOllama(data)
	}
	if r.keep || !r.sawToken {
		r.readTokens(&e, data)
	}
	return e.usage != nil && e.err == nil && element(e.choices, 0) == nil
}

// note records an ending or an error.
func (r *Reader) note(e *event) {
	switch string(e.kind) {
	case "message_stop", "response.completed", "response.incomplete":
		r.ended = true
	case "error", "response.failed":
		r.errored = true
	}
	r.ended = r.ended || isTrue(e.done)
	r.errored = r.errored || isError(e.err)
}

func (r *Reader) readTokens(e *event, data []byte) {
	w := &r.words
	if !w.readDelta(e) && !r.api.Generates() {
		w.addPlain(data)
	}
	r.sawToken = r.sawToken || w.any
	if size := len(w.text) + len(w.arguments); !r.keep || r.unread || size > MaxKept {
		r.unread = r.keep
		w.reset()
	}
}

// readClipped reads an answer or event of which only both ends were kept.
func (r *Reader) readClipped(head, tail []byte) {
	r.unread, r.sawToken = true, r.sawToken || r.Streaming() || r.api.Generates()
	head = head[firstValue(head):]
	e := parseEvent(head)
	r.note(&e)
	if r.counts.find(tail) {
		return
	}
	r.counts.read(e.usage)
	if at := index(tail, `"prompt_eval_count"`, 7); at >= 0 {
		r.counts.readOllama(append([]byte("{"), tail[at:]...))
	}
}
