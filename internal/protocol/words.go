package protocol

// words gathers what a model said. The pieces stay escaped until the end,
// because a stream may cut a surrogate pair in two.
type words struct {
	text, arguments []byte
	any             bool // something was generated, if only reasoning
	calls           int  // tool calls begun; only the first one's arguments are kept
}

func (w *words) reset() { *w = words{text: spare(w.text), arguments: spare(w.arguments)} }

func (w *words) addText(raw []byte) {
	w.text = append(w.text, inside(raw)...)
	w.notice(raw)
}

func (w *words) addArguments(raw []byte) {
	if w.calls <= 1 {
		w.arguments = append(w.arguments, inside(raw)...)
	}
	w.notice(raw)
}

// addPlain adds an event in no known format, as it is.
func (w *words) addPlain(data []byte) { w.addText(Quote(string(data))) }

func (w *words) notice(raw []byte) { w.any = w.any || len(inside(raw)) > 0 }

// result returns the text, or else a tool call's arguments.
func (w *words) result() (text []byte, toolCall bool) {
	escaped := w.text
	if toolCall = len(escaped) == 0 && (w.calls > 0 || len(w.arguments) > 0); toolCall {
		escaped = w.arguments
	}
	quoted := append(append(make([]byte, 0, len(escaped)+2), '"'), escaped...)
	return Text(append(quoted, '"')), toolCall
}

// readDelta takes a stream's event, and reports whether its format is known.
func (w *words) readDelta(e *event) bool {
	switch kind := string(e.kind); {
	case e.choices != nil:
		w.readChoices(e.choices, "delta")
	case kind == "content_block_delta":
		w.addText(field(e.delta, "text"))
		w.addArguments(field(e.delta, "partial_json"))
		w.notice(field(e.delta, "thinking"))
	case kind == "content_block_stop", kind == "response.function_call_arguments.done":
		if len(w.arguments) > 0 {
			w.calls = 2
		}
	case kind == "response.output_text.delta", kind == "response.refusal.delta":
		w.addText(e.delta)
	case kind == "response.function_call_arguments.delta":
		w.addArguments(e.delta)
	case startsWith(e.kind, "response."):
		w.notice(e.delta)
	case e.done != nil:
		w.readMessage(e.message)
		w.addText(e.response)
	default:
		return false
	}
	return true
}

// readAnswer takes an answer that was not streamed, and reports whether its format is known.
func (w *words) readAnswer(body []byte) bool {
	e := parseEvent(body)
	if e.choices != nil {
		w.readChoices(e.choices, "message")
		return true
	}
	if e.done != nil {
		return w.readDelta(&e)
	}
	blocks := field(body, "content")
	if blocks == nil {
		blocks = field(body, "output")
	}
	for c := walk(blocks); c.next(); {
		switch block := c.value(); string(inside(field(block, "type"))) {
		case "text":
			w.addText(field(block, "text"))
		case "message":
			w.addContent(field(block, "content"))
		case "tool_use":
			w.calls++
			w.addArguments(Quote(string(field(block, "input"))))
		case "function_call":
			w.calls++
			w.addArguments(field(block, "arguments"))
		}
	}
	return isArray(blocks)
}

// readChoices takes the first of several alternative answers.
func (w *words) readChoices(choices []byte, key string) {
	for c := walk(choices); c.next(); {
		if choice := c.value(); isFirst(choice) {
			w.readMessage(field(choice, key))
			w.addText(field(choice, "text"))
			return
		}
	}
}

func isFirst(item []byte) bool {
	position := field(item, "index")
	return position == nil || string(position) == "0"
}

func (w *words) readMessage(message []byte) {
	for c := walk(message); c.next(); {
		switch value := c.value(); string(c.key) {
		case "content", "refusal":
			w.addContent(value)
		case "reasoning", "reasoning_content", "thinking":
			w.notice(value)
		case "tool_calls":
			if call := element(value, 0); call != nil && isFirst(call) {
				w.calls, w.any = 1, true
				arguments := field(field(call, "function"), "arguments")
				if isObject(arguments) {
					arguments = Quote(string(arguments))
				}
				w.addArguments(arguments)
			}
		}
	}
}

// addContent adds a text, or the texts of a list of parts.
func (w *words) addContent(content []byte) {
	w.addText(content)
	for c := walk(content); c.next(); {
		w.addText(field(c.value(), "text"))
		w.addText(field(c.value(), "refusal"))
	}
}

// ContentText returns the text of a message's content, which is a string or a list of parts.
func ContentText(content []byte) string {
	var w words
	w.addContent(content)
	text, _ := w.result()
	return string(text)
}
