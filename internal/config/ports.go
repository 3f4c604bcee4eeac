package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// IsLoopback reports whether a listen address can be reached only from this machine.
func IsLoopback(listen string) bool {
	host, _, _ := net.SplitHostPort(listen)
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Config loads the certificate for a server. It returns nil for a nil t.
func (t *TLS) Config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// checkPorts refuses ports that cannot be served, or not safely.
func (l *loader) checkPorts(f *File) split.Problems {
	var ps split.Problems
	trafficErr, adminErr := checkListen(f.Listen), checkListen(f.Admin.Listen)
	ps.Check(trafficErr, "listen")
	ps.Check(adminErr, "admin", "listen")
	if f.Listen == f.Admin.Listen && !strings.HasSuffix(f.Listen, ":0") {
		ps.Addf("listen", "the traffic port and the admin port need different addresses")
	}
	if adminErr == nil && !IsLoopback(f.Admin.Listen) && len(f.Admin.Tokens) == 0 && !l.incomplete("admin", "tokens") {
		ps.Check(errors.New("off loopback, anyone who reaches the admin port could change every split: add admin.tokens"), "admin", "listen")
	}
	open := trafficErr == nil && !IsLoopback(f.Listen) && len(f.ClientKeys) == 0 && !f.AllowAnonymous && !l.incomplete("client_keys")
	for _, name := range slices.Sorted(maps.Keys(f.Backends)) {
		if open && holdsKey(f.Backends[name]) {
			ps.Addf("listen", "off loopback, anyone who reaches this port could spend the key of backend %q: add client_keys, or allow_anonymous: true", name)
			break
		}
	}
	ps.Check(l.checkTLS(f.TLS), "tls")
	ps.Check(l.checkTLS(f.Admin.TLS), "admin", "tls")
	ps.Nest(f.checkKeys())
	ps.Nest(f.checkCallers())
	return ps
}

func checkListen(address string) error {
	host, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || strings.ContainsAny(host, "/ ") {
		return fmt.Errorf("%q is not an address: write HOST:PORT, as in 127.0.0.1:8080", address)
	}
	return nil
}

// holdsKey reports whether the gateway adds something like a credential to the backend's calls.
func holdsKey(b *split.Backend) bool {
	_, query, _ := strings.Cut(b.URL, "?")
	return b.APIKey != "" || namesCredential(query) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(b.Headers)), namesCredential)
}

func (l *loader) checkTLS(t *TLS) error {
	if t == nil {
		return nil
	}
	certificate, certificateErr := l.readFile(t.CertFile)
	key, keyErr := l.readFile(t.KeyFile)
	if certificateErr != nil {
		return certificateErr
	}
	if keyErr != nil { // its text would show a key that was pasted in place of a path
		return errors.New("key_file must be the path of a readable file")
	}
	_, err := tls.X509KeyPair(certificate, key)
	return err
}

func (f *File) checkKeys() split.Problems {
	var ps split.Problems
	for i, key := range f.ClientKeys {
		ps.Check(checkKey(key), "client_keys", strconv.Itoa(i))
	}
	for i, t := range f.Admin.Tokens {
		err := checkKey(t.Token)
		if err == nil && slices.ContainsFunc(f.Admin.Tokens[:i], func(other Token) bool { return other.Token == t.Token }) {
			err = errors.New("is the same as an earlier token, so its role is unclear")
		}
		ps.Check(err, "admin", "tokens", strconv.Itoa(i), "token")
	}
	return ps
}

func checkKey(key string) error {
	switch {
	case key == "":
		return errors.New("is empty")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("is sent in a header, so it must be ASCII without spaces")
	}
	return nil
}

func (f *File) checkCallers() split.Problems {
	var ps split.Problems
	for i, origin := range f.AllowedOrigins {
		scheme, host, _ := strings.Cut(origin, "://")
		if origin != "*" && (scheme == "" || host == "" || strings.ContainsAny(host, "/*?@ ")) {
			ps.Check(errors.New("must be a scheme and a host alone, such as https://app.example.com"), "allowed_origins", strconv.Itoa(i))
		}
	}
	for i, host := range f.AllowedHosts {
		if host == "" || host != "*" && strings.ContainsAny(host, "/*?@ ") {
			ps.Check(errors.New("must be a host name alone, such as gateway.example.com"), "allowed_hosts", strconv.Itoa(i))
		}
	}
	return ps
}
