package routing

import (
	"bytes"
	"net/textproto"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

// Header is one header line, with its name in canonical form.
type Header struct{ Name, Value []byte }

// Request is what routing may look at. It borrows its slices, and can be used
// again after Reset.
type Request struct {
	Method, Host []byte
	// Path is decoded, and Query is as sent, without its "?".
	Path, Query []byte
	Headers     []Header
	// Body returns the body's text. It is called once, and only if needed.
	Body func() []byte

	// Entity and Context, when set, stand in for the split's sources.
	Entity  []byte
	Context []float64

	document        protocol.Document
	query           fasthttp.Args
	loaded, decoded bool
	context         []float64
	key             []byte
}

// Reset forgets the request but keeps its buffers and its Body function.
func (q *Request) Reset() {
	clear(q.Headers)
	q.Headers = q.Headers[:0]
	q.Method, q.Host, q.Path, q.Query, q.Entity, q.Context = nil, nil, nil, nil, nil, nil
	q.decoded = false
	q.ForgetBody()
}

// ForgetBody drops what refers to the body's text.
func (q *Request) ForgetBody() {
	if q.loaded {
		q.document.Reset(nil)
	}
	q.loaded = false
}

// Document returns the body, whose top level is scanned once for all who ask.
func (q *Request) Document() *protocol.Document {
	if !q.loaded && q.Body != nil {
		q.document.Reset(q.Body())
		q.loaded = true
	}
	return &q.document
}

// Header returns the first value of the header with this canonical name, or nil.
func (q *Request) Header(name string) []byte {
	for i := range q.Headers {
		if string(q.Headers[i].Name) == name {
			return q.Headers[i].Value
		}
	}
	return nil
}

func (q *Request) parameter(name string) []byte {
	if !q.decoded {
		q.query.ParseBytes(q.Query)
		q.decoded = true
	}
	return q.query.Peek(name)
}

func (q *Request) cookie(name string) []byte {
	for _, h := range q.Headers {
		if string(h.Name) != "Cookie" {
			continue
		}
		for pair := range bytes.SplitSeq(h.Value, []byte(";")) {
			if key, value, _ := bytes.Cut(bytes.TrimSpace(pair), []byte("=")); string(key) == name {
				return bytes.Trim(value, `"`)
			}
		}
	}
	return nil
}

// source is a parsed [split.Source].
type source struct {
	text   split.Source
	place  split.Place
	name   string
	path   protocol.Path
	secret bool
}

func parseSource(text split.Source) (source, error) {
	place, name, err := text.Parse()
	s := source{text: text, place: place, name: name, secret: text.Secret()}
	switch place {
	case split.InHeader:
		s.name = textproto.CanonicalMIMEHeaderKey(name)
	case split.InBody:
		s.path = protocol.ParsePath(name)
	}
	return s, err
}

func parseSources(texts []split.Source) ([]source, error) {
	sources := make([]source, len(texts))
	for i, text := range texts {
		var err error
		if sources[i], err = parseSource(text); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// read returns the source's value as text, or nil if it is missing or not a scalar.
func (s *source) read(q *Request) []byte {
	switch s.place {
	case split.InHeader:
		return q.Header(s.name)
	case split.InQuery:
		return q.parameter(s.name)
	case split.InCookie:
		return q.cookie(s.name)
	}
	return protocol.Text(q.Document().Get(s.path))
}
