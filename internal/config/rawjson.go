package config

import (
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/turnout-gateway/turnout/internal/protocol"
)

// appendJSON appends a value that is the user's own JSON, such as a schema or a
// parameter. Keys keep their order, and numbers their digits.
func (d *decoder) appendJSON(dst []byte, n *yaml.Node, path []string) []byte {
	switch n = resolve(n); n.Kind {
	case yaml.MappingNode:
		entries, _ := d.entries(n, path)
		dst = append(dst, '{')
		for i, e := range entries {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = d.appendJSON(append(append(dst, protocol.Quote(e.key.Value)...), ':'), e.value, path)
		}
		return append(dst, '}')
	case yaml.SequenceNode:
		dst = append(dst, '[')
		for i, item := range n.Content {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = d.appendJSON(dst, item, path)
		}
		return append(dst, ']')
	}
	if isNull(n) && !isBlank(n) {
		return append(dst, "null"...)
	}
	text, _ := d.text(n, path)
	if literal, ok := jsonLiteral(text); ok && n.Style == 0 {
		return append(dst, literal...)
	}
	return append(dst, protocol.Quote(text)...)
}

// zeroPadded numbers, such as postcodes, are text.
var zeroPadded = regexp.MustCompile(`^[-+]?0[\d_]`)

// jsonLiteral spells a number, true or false in JSON. Yes and no stay text: "no" is also Norway.
func jsonLiteral(text string) (string, bool) {
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return lower, true
	}
	number, err := parseNumber(text, "")
	if err != nil || zeroPadded.MatchString(text) {
		return "", false
	}
	if json.Valid([]byte(text)) {
		return strings.TrimSpace(text), true
	}
	literal, _ := json.Marshal(number) // it is finite
	return string(literal), true
}
