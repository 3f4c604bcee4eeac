package split

import (
	"fmt"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Source names a value of a request or response: "header:NAME", "query:NAME",
// "cookie:NAME" or "body:JSON.PATH".
type Source string

// Place is the part of a message that a source reads.
type Place string

// The places.
const (
	InHeader Place = "header"
	InQuery  Place = "query"
	InCookie Place = "cookie"
	InBody   Place = "body"
)

// Parse returns the source's place and the name or path within it.
func (s Source) Parse() (Place, string, error) {
	before, name, _ := strings.Cut(string(s), ":")
	place, name := Place(strings.ToLower(strings.TrimSpace(before))), strings.TrimSpace(name)
	if name == "" || (place != InHeader && place != InQuery && place != InCookie && place != InBody) {
		return "", "", fmt.Errorf("%q is not a source: write header:NAME, query:NAME, cookie:NAME or body:JSON.PATH", string(s))
	}
	return place, name, nil
}

// Check refuses a source that could never have a value.
func (s Source) Check() error {
	place, name, err := s.Parse()
	switch {
	case err != nil:
		return err
	case (place == InHeader || place == InCookie) && !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q cannot be the name of a %s", name, place)
	case place == InBody && (strings.HasPrefix(name, "$.") || strings.ContainsAny(name, "[]") || strings.Contains("."+name+".", "..")):
		return fmt.Errorf("%q is not a path: join keys and indexes with dots, as in body:predictions.0", name)
	}
	return checkLabel(name)
}

// checkInResponse is Check for an optional source that reads a response.
func (s Source) checkInResponse() error {
	if s == "" {
		return nil
	}
	if place, _, _ := s.Parse(); place == InQuery || place == InCookie {
		return fmt.Errorf("a response has no %s: write body:JSON.PATH or header:NAME", place)
	}
	return s.Check()
}
