package routing

import (
	"net/netip"
	"strings"
)

// Hosts are the names that a port without credentials answers to. A web page
// can point a name of its own at this machine, and is then "same origin".
type Hosts map[string]bool

// NewHosts allows the given names, on any port. "*" allows all.
func NewHosts(names []string) Hosts {
	h := Hosts{"": true, "localhost": true, "127.0.0.1": true}
	for _, name := range names {
		h[plainHostname([]byte(name))] = true
	}
	return h
}

// Allow reports whether a Host header is one that no stranger's DNS controls.
func (h Hosts) Allow(host []byte) bool {
	if h[string(Hostname(host))] || h["*"] {
		return true
	}
	name := plainHostname(host)
	_, err := netip.ParseAddr(strings.Trim(name, "[]"))
	return err == nil || h[name] || strings.HasSuffix(name, ".localhost")
}

func plainHostname(host []byte) string {
	return strings.TrimSuffix(strings.ToLower(string(Hostname(host))), ".")
}
