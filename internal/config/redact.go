package config

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

// namesCredential reports whether a header's name, or a URL's query, looks like a credential's.
var namesCredential = regexp.MustCompile(`(?i)auth|key|token|secret|passw|cookie|credential|sig|code=`).MatchString

// Redact returns a split as it may be shown: without the clients' keys that it routes by.
func Redact(s split.Spec) split.Spec {
	s.Match.Headers, s.Rules = maps.Clone(s.Match.Headers), slices.Clone(s.Rules)
	for name := range s.Match.Headers {
		if namesCredential(name) {
			s.Match.Headers[name] = split.Hidden
		}
	}
	for i, rule := range s.Rules {
		if rule.Feature.Secret() {
			s.Rules[i].Value = redactValue(rule.Value)
		}
	}
	return s
}

// redactValue keeps a list a list, as its operator promises.
func redactValue(value json.RawMessage) json.RawMessage {
	if gjson.ParseBytes(value).IsArray() {
		return json.RawMessage(`["` + split.Hidden + `"]`)
	}
	return protocol.Quote(split.Hidden)
}
