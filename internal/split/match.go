package split

import (
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Covers reports whether m takes every request that other would, so that a
// split with other is unreachable behind one with m.
func (m *Match) Covers(other *Match) bool {
	if !strings.HasPrefix(other.PathPrefix, m.PathPrefix) && m.PathPrefix != "/" ||
		m.Host != "" && !strings.HasPrefix(strings.ToLower(other.Host)+":", strings.ToLower(m.Host)+":") ||
		m.Method != "" && m.Method != other.Method ||
		m.Model != "" && m.Model != other.Model {
		return false
	}
	for name, value := range m.Headers {
		if !other.requires(name, value) {
			return false
		}
	}
	return true
}

func (m *Match) requires(header, value string) bool {
	for name, required := range m.Headers {
		if strings.EqualFold(name, header) && required == value {
			return true
		}
	}
	return false
}

func (m *Match) validate() Problems {
	var ps Problems
	ps.Check(checkURLPath(m.PathPrefix), "path_prefix")
	if strings.HasSuffix(m.PathPrefix, "*") {
		ps.Addf("path_prefix", `is a prefix, not a pattern: leave out the "*"`)
	}
	if strings.HasPrefix(m.PathPrefix, "/_gateway/") {
		ps.Addf("path_prefix", "/_gateway/ is the gateway's own prefix")
	}
	if !httpguts.ValidHostHeader(m.Host) || strings.ContainsAny(m.Host, "*,") {
		ps.Addf("host", "must be one host name with an optional port, without scheme, path or wildcard")
	}
	if strings.ContainsFunc(m.Method, func(r rune) bool { return r < 'A' || r > 'Z' }) {
		ps.Addf("method", "must be one method in capitals, such as POST")
	}
	ps.Nest(validateHeaders(m.Headers), "headers")
	ps.Check(checkLabel(m.Model), "model")
	return ps
}
