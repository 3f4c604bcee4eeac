package routing

import (
	"bytes"
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

// Matcher finds the first split that takes a request. Splits that look at the
// same things share one hash table, so a thousand cost about as much as one.
type Matcher struct{ groups []*group }

type group struct {
	shape
	first  int            // the earliest split in the group
	splits map[string]int // by the values looked at
}

// shape is what a split looks at.
type shape struct {
	prefix                    int // bytes of the path
	host, port, method, model bool
	headers                   []string
}

var modelPath = protocol.ParsePath("model")

// NewMatcher indexes splits' conditions, given in the order in which they are tried.
func NewMatcher(matches []split.Match) *Matcher {
	m := &Matcher{}
	groups := map[string]*group{}
	for i, match := range matches {
		s, example := describe(match)
		name := fmt.Sprint(s)
		g := groups[name]
		if g == nil {
			g = &group{shape: s, first: i, splits: map[string]int{}}
			groups[name], m.groups = g, append(m.groups, g)
		}
		key := append(s.appendKey(nil, example), match.Model...)
		if _, taken := g.splits[string(key)]; !taken {
			g.splits[string(key)] = i
		}
	}
	return m
}

// describe returns what a split looks at, and the head of a request that it takes.
func describe(m split.Match) (shape, *Request) {
	example := &Request{Path: []byte(normalise(m.PathPrefix)), Host: []byte(m.Host), Method: []byte(strings.ToUpper(m.Method))}
	s := shape{prefix: len(example.Path), host: m.Host != "", method: m.Method != "", model: m.Model != ""}
	s.port = len(Hostname(example.Host)) < len(m.Host)
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		canonical := textproto.CanonicalMIMEHeaderKey(name)
		s.headers = append(s.headers, canonical)
		example.Headers = append(example.Headers, Header{[]byte(canonical), []byte(m.Headers[name])})
	}
	return s, example
}

// normalise spells a prefix as requests' paths are spelt: decoded, with single slashes.
func normalise(prefix string) string {
	if decoded, err := url.PathUnescape(prefix); err == nil {
		prefix = decoded
	}
	return strings.TrimSuffix(path.Clean(prefix+"x"), "x")
}

// Hostname returns a Host header without its port.
func Hostname(host []byte) []byte {
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') {
		return host[:colon]
	}
	return host
}

// appendKey joins the values of the request's head that the shape looks at.
// None of them can hold a newline, except the path, whose length is fixed.
func (s *shape) appendKey(key []byte, q *Request) []byte {
	key = append(key, q.Path[:s.prefix]...)
	if s.host {
		host := q.Host
		if !s.port {
			host = Hostname(host)
		}
		for _, c := range host {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			key = append(key, c)
		}
		key = append(key, '\n')
	}
	if s.method {
		key = append(append(key, q.Method...), '\n')
	}
	for _, name := range s.headers {
		key = append(append(key, q.Header(name)...), '\n')
	}
	return key
}

// maxModel is longer than any model's name, and keeps a hostile one from being copied.
const maxModel = 1024

// Match returns the index of the first split that takes the request, or -1.
func (m *Matcher) Match(q *Request) int {
	best := -1
	for _, g := range m.groups {
		if best >= 0 && g.first > best {
			break
		}
		if len(q.Path) < g.prefix {
			continue
		}
		q.key = g.appendKey(q.key[:0], q)
		if g.model {
			model := protocol.Text(q.Document().Get(modelPath))
			q.key = append(q.key, model[:min(len(model), maxModel)]...)
		}
		if i, ok := g.splits[string(q.key)]; ok && (best < 0 || i < best) {
			best = i
		}
	}
	return best
}
