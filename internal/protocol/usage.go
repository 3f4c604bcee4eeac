package protocol

import "github.com/turnout-gateway/turnout/internal/split"

// counts are the token counts seen so far. Later ones overwrite earlier ones,
// because streams repeat running totals.
type counts struct {
	known bool
	// includesCache is set where input already holds cached and written.
	includesCache                  bool
	input, cached, written, output int64
	thoughts                       int64 // Gemini's, which its output leaves out
}

func (n *counts) usage() split.Usage {
	if !n.known {
		return split.Usage{}
	}
	u := split.Usage{Known: true, Input: n.input, Cached: n.cached, CacheWrite: n.written, Output: n.output + n.thoughts}
	if !n.includesCache {
		u.Input += n.cached + n.written
	}
	return u
}

// read takes the counts of the usage object that b starts with, and returns where it ends.
func (n *counts) read(b []byte) int {
	c := walk(b)
	for c.next() {
		switch value := c.value(); string(c.key) {
		case "prompt_tokens", "promptTokenCount":
			if setCount(&n.input, value) {
				n.known, n.includesCache = true, true
			}
		case "input_tokens":
			n.known = setCount(&n.input, value) || n.known
		case "completion_tokens", "output_tokens", "candidatesTokenCount":
			n.known = setCount(&n.output, value) || n.known
		case "cache_read_input_tokens", "prompt_cache_hit_tokens", "cachedContentTokenCount":
			setCount(&n.cached, value)
		case "cache_creation_input_tokens":
			setCount(&n.written, value)
		case "thoughtsTokenCount":
			setCount(&n.thoughts, value)
		case "prompt_tokens_details", "input_tokens_details":
			n.readDetails(value)
		}
	}
	if !c.closed {
		return broken
	}
	return c.at
}

func (n *counts) readDetails(details []byte) {
	for c := walk(details); c.next(); {
		n.includesCache = true
		switch string(c.key) {
		case "cached_tokens":
			setCount(&n.cached, c.value())
		case "cache_write_tokens":
			setCount(&n.written, c.value())
		}
	}
}

// readOllama takes the counts that Ollama puts at the top of its last object, omitting zeros.
func (n *counts) readOllama(object []byte) {
	if setCount(&n.input, field(object, "prompt_eval_count")) {
		n.known = true
	}
	if setCount(&n.output, field(object, "eval_count")) {
		n.known = true
	}
}

// maxCountDigits keeps sums of counts far from overflow.
const maxCountDigits = 12

// setCount stores a whole number that is not negative, and reports whether raw was one.
func setCount(count *int64, raw []byte) bool {
	if endsWith(raw, ".0") {
		raw = raw[:len(raw)-2]
	}
	if len(raw) == 0 || len(raw) > maxCountDigits {
		return false
	}
	var value int64
	for _, c := range raw {
		if c < '0' || c > '9' {
			return false
		}
		value = value*10 + int64(c-'0')
	}
	*count = value
	return true
}

const (
	usageKey      = `"usage`
	usageKeyPivot = 4   // g
	searchStride  = 256 // about the size of a usage object and what follows it
	maxUsageKeys  = 16  // bounds the work on an answer full of them
)

// find reads the usage of a JSON document, of which b may be only the end. It
// takes that of the outer object, or else the last of one inside it, such as a
// stream's "response". Deeper ones are the model's own words.
func (n *counts) find(b []byte) bool {
	var inner counts
	for before, tries := len(b), 0; tries < maxUsageKeys; tries++ {
		if before = lastUsageKey(b, before); before < 0 {
			break
		}
		object := usageObject(b, before)
		found := *n
		found.known = false
		end := found.read(object)
		if end == broken || !found.known {
			continue
		}
		switch depth := openLevels(object[end:]); {
		case depth == 1:
			*n = found
			return true
		case depth == 2 && !inner.known:
			inner = found
		}
	}
	if inner.known {
		*n = inner
	}
	return inner.known
}

// lastUsageKey returns the last position below before at which usageKey starts, or -1.
func lastUsageKey(b []byte, before int) int {
	for stride := searchStride; before > 0; stride *= 2 {
		from, last := max(0, before-stride), -1
		part := b[:min(len(b), before+len(usageKey)-1)]
		for at := from; ; at = last + len(usageKey) {
			i := index(part[at:], usageKey, usageKeyPivot)
			if i < 0 {
				break
			}
			last = at + i
		}
		if last >= 0 {
			return last
		}
		before = from
	}
	return -1
}

// usageObject returns b from the object that the usage key at b[at] names, or nil.
// Inside a string every quote is escaped, so text cannot pass for the key.
func usageObject(b []byte, at int) []byte {
	rest := b[at+len(usageKey):]
	if startsWith(rest, "Metadata") {
		rest = rest[len("Metadata"):]
	}
	if !startsWith(rest, `"`) || (at > 0 && b[at-1] == '\\') {
		return nil
	}
	if rest = rest[skipSpace(rest, 1):]; !startsWith(rest, ":") {
		return nil
	}
	if rest = rest[skipSpace(rest, 1):]; !isObject(rest) {
		return nil
	}
	return rest
}

// openLevels counts the brackets that b closes without having opened them.
func openLevels(b []byte) int {
	levels := 0
	for i := skipNested(b, 0); i != broken; i = skipNested(b, i) {
		levels++
	}
	return levels
}
