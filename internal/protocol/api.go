// Package protocol reads and rewrites the wire formats of model and LLM APIs.
// It runs on every request, so it works on the bytes as sent and allocates
// nothing in the plain case.
package protocol

import "bytes"

// API is the kind of call that a path names.
type API uint8

// The APIs.
const (
	Opaque      API = iota // any other call
	Chat                   // OpenAI Chat Completions, and Ollama's /api/chat
	Completions            // OpenAI's older text completions
	Responses              // OpenAI Responses
	Messages               // Anthropic Messages
	Embeddings             // OpenAI embeddings
	apiCount
)

// Detect names the API by the end of the path, as providers vary what precedes it.
func Detect(path []byte) API {
	if query := bytes.IndexByte(path, '?'); query >= 0 {
		path = path[:query]
	}
	path = bytes.TrimSuffix(path, []byte("/"))
	switch {
	case endsWith(path, "/chat/completions"), endsWith(path, "/api/chat"):
		return Chat
	case endsWith(path, "/completions"):
		return Completions
	case endsWith(path, "/responses"):
		return Responses
	case endsWith(path, "/v1/messages"), string(path) == "/messages":
		return Messages
	case endsWith(path, "/embeddings"):
		return Embeddings
	}
	return Opaque
}

// Generates reports whether the API answers with generated text.
func (a API) Generates() bool { return a != Opaque && a != Embeddings }

// RefersToState reports whether the request continues something that only one backend holds.
func RefersToState(d *Document, api API) bool {
	switch api {
	case Responses:
		return d.member("previous_response_id") != nil || d.member("conversation") != nil
	case Messages:
		return isString(d.member("container"))
	default:
		return false
	}
}

func endsWith(b []byte, suffix string) bool {
	return len(b) >= len(suffix) && string(b[len(b)-len(suffix):]) == suffix
}

func startsWith(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}
