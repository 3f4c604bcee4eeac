package split

import (
	"fmt"
	"strings"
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
