// Package upstream is the one way to call a backend: HTTP/1.1 over pooled
// connections, where a call can be cancelled at any moment and a request is
// never delivered twice.
package upstream

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"net"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

const defaultMaxConnections = 10_000

// Backend is a declared backend, ready to call. It is immutable.
type Backend struct {
	Name string
	Spec *split.Backend
	// Origin is the scheme, host and port.
	Origin string
	// HasKey is set when the backend has credentials of its own.
	HasKey bool

	pool     *pool
	basePath string
	version  string // basePath's last segment, if it is like "/v1"
	// impliesVersion is set when basePath stands for the request's version segment.
	impliesVersion bool
	query          string
	queryNames     []string
	headers        []byte   // Host, credentials and the configured ones, as sent
	headerNames    []string // canonical

	connect, firstByte, idle time.Duration
	maxCalls                 int64
}

var versionSuffix = regexp.MustCompile(`/v\d+$`)

func newBackend(name string, spec *split.Backend) (*Backend, endpoint, error) {
	u, err := url.Parse(spec.URL)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, endpoint{}, errors.New("its url is not an http or https address") // the URL may hold a secret
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	at := endpoint{address: net.JoinHostPort(strings.ToLower(u.Hostname()), port), secure: u.Scheme == "https"}
	b := &Backend{
		Name:       name,
		Spec:       spec,
		Origin:     u.Scheme + "://" + at.address,
		basePath:   strings.TrimRight(u.EscapedPath(), "/"),
		query:      u.RawQuery,
		queryNames: slices.Collect(maps.Keys(u.Query())),
		connect:    spec.Timeouts.Connect.Or(split.DefaultConnectTimeout),
		firstByte:  spec.Timeouts.FirstByte.Or(split.DefaultFirstByteTimeout),
		idle:       spec.Timeouts.Idle.Or(split.DefaultIdleTimeout),
		maxCalls:   int64(cmp.Or(spec.MaxConnections, defaultMaxConnections)),
	}
	// OpenAI's SDKs put the version in the base URL, whatever it looks like there.
	b.impliesVersion = spec.Protocol == split.OpenAI && b.basePath != ""
	b.version = versionSuffix.FindString(b.basePath)
	b.setHeaders(u)
	return b, at, nil
}

func (b *Backend) setHeaders(u *url.URL) {
	headers := map[string][2]string{}
	set := func(name, value string) { headers[textproto.CanonicalMIMEHeaderKey(name)] = [2]string{name, value} }
	set("Host", u.Host)
	if password, _ := u.User.Password(); u.User != nil {
		set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	switch key := b.Spec.APIKey; {
	case key != "" && b.Spec.Protocol == split.Anthropic:
		set("X-Api-Key", key)
	case key != "":
		set("Authorization", "Bearer "+key)
	}
	for name, value := range b.Spec.Headers {
		set(name, value)
	}
	b.headerNames = slices.Sorted(maps.Keys(headers))
	for _, name := range b.headerNames {
		b.headers = AppendHeader(b.headers, headers[name][0], headers[name][1])
		b.HasKey = b.HasKey || IsCredential([]byte(name))
	}
}

// Sets reports whether the backend sends its own value of a canonical header.
func (b *Backend) Sets(name []byte) bool {
	for _, own := range b.headerNames {
		if own == string(name) {
			return true
		}
	}
	return false
}

// Calls returns how many calls are in flight.
func (b *Backend) Calls() int64 { return b.pool.calls.Load() }

// Hold adds to the bytes that callers keep in memory for this backend, and returns their sum.
func (b *Backend) Hold(bytes int64) int64 { return b.pool.held.Add(bytes) }

// Price returns the price of a model, else that of any model.
func (b *Backend) Price(model []byte) (split.Price, bool) {
	if price, ok := b.Spec.Prices[string(model)]; ok {
		return price, true
	}
	price, ok := b.Spec.Prices[split.AnyModel]
	return price, ok
}

// Target is what a request line asks for, as the client spelt it.
type Target struct {
	Method, Path []byte
	// Query starts with its "?".
	Query []byte
	// Anonymous drops the query parameters that carry credentials.
	Anonymous bool
}

// AppendHead starts a request's head: its first line and the backend's own
// headers. The caller adds its headers, and [Backend.Send] ends it.
func (b *Backend) AppendHead(dst []byte, t Target) []byte {
	dst = append(append(dst, t.Method...), ' ')
	dst = b.appendQuery(b.appendPath(dst, t.Path), t)
	dst = append(dst, " HTTP/1.1\r\n"...)
	return append(dst, b.headers...)
}

func (b *Backend) appendPath(dst, path []byte) []byte {
	if b.basePath == "" {
		return append(dst, path...)
	}
	dst = append(dst, b.basePath...)
	repeated := b.version
	switch {
	case (b.impliesVersion || b.version != "") && startsWithSegments(path, b.basePath):
		repeated = b.basePath
	case b.impliesVersion:
		repeated = "/v1"
	}
	if startsWithSegments(path, repeated) {
		path = path[len(repeated):]
	}
	return append(dst, path...)
}

func startsWithSegments(path []byte, prefix string) bool {
	n := len(prefix)
	return len(path) >= n && string(path[:n]) == prefix && (len(path) == n || path[n] == '/')
}

func (b *Backend) appendQuery(dst []byte, t Target) []byte {
	separator := byte('?')
	if b.query != "" {
		dst, separator = append(append(dst, '?'), b.query...), '&'
	}
	if len(t.Query) == 0 {
		return dst
	}
	for pair := range bytes.SplitSeq(t.Query[1:], []byte("&")) {
		name, _, _ := bytes.Cut(pair, []byte("="))
		if slices.Contains(b.queryNames, string(name)) || (t.Anonymous && isCredentialParameter(name, t.Path)) {
			continue
		}
		dst, separator = append(append(dst, separator), pair...), '&'
	}
	return dst
}

// AppendHeader appends one header line.
func AppendHeader[N, V string | []byte](dst []byte, name N, value V) []byte {
	dst = append(append(dst, name...), ": "...)
	return append(append(dst, value...), "\r\n"...)
}

// IsCredential reports whether a canonical header carries a caller's credentials.
func IsCredential(name []byte) bool {
	switch string(name) {
	case "Authorization", "Cookie", "X-Api-Key", "Api-Key", "Apikey", "X-Goog-Api-Key", "X-Auth-Token",
		"X-Access-Token", "X-Amz-Security-Token", "Ocp-Apim-Subscription-Key", "Cf-Access-Client-Secret":
		return true
	}
	return false
}

func isCredentialParameter(name, path []byte) bool {
	switch string(name) {
	case "api_key", "api-key", "apikey", "access_token":
		return true
	case "key": // too common a name, except in Google's calls, as in "gemini:generateContent"
		return bytes.IndexByte(path, ':') >= 0
	}
	return false
}

// Relative turns a redirect to the backend itself into one to the gateway, so
// that the client neither bypasses it nor learns the address.
func (b *Backend) Relative(location []byte) (string, bool) {
	own, _ := url.Parse(b.Spec.URL) // it parsed before
	to, err := url.Parse(string(location))
	if err != nil || !strings.EqualFold(to.Host, own.Host) || to.Scheme != own.Scheme {
		return "", false
	}
	to.Scheme, to.Host, to.User = "", "", nil
	path, within := strings.CutPrefix(to.String(), strings.TrimSuffix(b.basePath, b.version))
	return path, within && strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//")
}

// SharesState reports whether what one backend stores is known to the other. On
// one host, a path, key or header may stand for another account or deployment.
func (b *Backend) SharesState(other *Backend) bool {
	return b.Origin == other.Origin && b.basePath == other.basePath && b.query == other.query &&
		b.Spec.APIKey == other.Spec.APIKey && maps.Equal(b.Spec.Headers, other.Spec.Headers)
}
