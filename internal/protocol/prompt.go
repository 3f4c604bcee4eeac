package protocol

// withPromptEdits adds the edits that place the system prompt and the template in a call to api.
func (r *Rewriter) withPromptEdits(edits []edit, api API) []edit {
	system, template := r.system != nil, r.template != nil
	if system && api == Responses {
		edits = withEdit(edits, "instructions", setValue, r.system)
	}
	if system && api == Messages {
		edits = withEdit(edits, "system", editSystem, nil)
	}
	switch {
	case api == Chat && (system || template), api == Messages && template:
		return withEdit(edits, "messages", editMessages, nil)
	case api == Responses && (system || template):
		return withEdit(edits, "input", editMessages, nil)
	case api == Completions && template:
		return withEdit(edits, "prompt", editPrompt, nil)
	}
	return edits
}

// leavesOut reports whether an edit has nothing to add where the client sent no such key.
func (r *Rewriter) leavesOut(e *edit, api API) bool {
	return e.action == editMessages && api == Responses && r.template == nil && e.value == nil
}

// appendMessages appends the conversation with the variant's prompts in it.
func (r *Rewriter) appendMessages(dst []byte, api API, messages, variables []byte) []byte {
	if !isArray(messages) {
		switch {
		case api == Responses && r.template != nil:
			return r.template.render(dst, variables)
		case notNull(messages) != nil, api == Responses:
			return append(dst, messages...) // text input, or the backend's to refuse
		}
		messages = []byte("[]")
	}
	dst = append(dst, '[')
	empty := len(dst)
	rest := 1 // where the messages not yet copied begin
	if r.system != nil && api != Messages {
		dst, rest = r.appendOpening(dst, api, messages)
	}
	end := len(messages) - 1
	if r.template != nil {
		end = beforeUserText(messages)
	}
	if rest < end && skipSpace(messages, rest) < end {
		dst = append(separate(dst, empty), messages[rest:end]...)
	}
	if r.template != nil {
		dst = append(separate(dst, empty), `{"role":"user","content":`...)
		dst = append(r.template.render(dst, variables), '}')
	}
	return append(dst, ']')
}

// appendOpening replaces the system and developer messages that open a
// conversation, and returns where the others begin. Later ones are part of the
// conversation and stay.
func (r *Rewriter) appendOpening(dst []byte, api API, messages []byte) (out []byte, rest int) {
	var first []byte
	rest = 1
	for c := walk(messages); opensWithInstructions(messages, c.at) && c.next(); rest = c.at {
		if first == nil {
			first = messages[c.lead:c.trail]
		}
	}
	if api == Responses { // the prompt goes into instructions, but the input must not become empty
		if rest < len(messages) || r.template != nil {
			return dst, rest
		}
		return append(append(append(dst, `{"role":"system","content":`...), r.system...), '}'), rest
	}
	start := skipSpace(first, 0)
	var content span
	for c := walk(first[start:]); c.next(); {
		if string(c.key) == "content" {
			content = c.span
		}
	}
	if content.key == nil {
		return append(append(append(dst, `{"role":"system","content":`...), r.system...), '}'), rest
	}
	dst = append(dst, first[:start+content.start]...)
	dst = r.appendSystem(dst, first[start+content.start:start+content.end])
	return append(dst, first[start+content.end:]...), rest
}

// opensWithInstructions reports whether the message at messages[at:] has the
// system or developer role. It stops at the role, as a user's text may be long.
func opensWithInstructions(messages []byte, at int) bool {
	for c := walk(messages[skipSpace(messages, at):]); c.next(); {
		if string(c.key) == "role" {
			role := Text(c.value())
			return string(role) == "system" || string(role) == "developer"
		}
	}
	return false
}

// appendSystem appends the system prompt in place of a text or of blocks. It
// keeps a cache mark, without which the variant would seem dearer than it is.
func (r *Rewriter) appendSystem(dst, sent []byte) []byte {
	var mark []byte
	for c := walk(sent); c.next(); {
		if m := field(c.value(), "cache_control"); m != nil {
			mark = m
		}
	}
	if mark == nil {
		return append(dst, r.system...)
	}
	dst = append(append(dst, `[{"type":"text","text":`...), r.system...)
	return append(append(append(dst, `,"cache_control":`...), mark...), "}]"...)
}

// beforeUserText returns where the messages end, leaving out the last if a
// template replaces it: a user's message of text alone. Images and tool results stay.
func beforeUserText(messages []byte) int {
	c := walk(messages)
	var last span
	for c.next() {
		last = c.span
	}
	message := messages[last.start:last.end]
	if !c.closed || string(Text(field(message, "role"))) != "user" {
		return len(messages) - 1
	}
	for parts := walk(field(message, "content")); parts.next(); {
		if field(parts.value(), "text") == nil {
			return len(messages) - 1
		}
	}
	return max(1, last.lead-1)
}
