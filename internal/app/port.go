package app

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/socket"
)

// certificateAge is how long a loaded certificate is used before its files are
// read again. Renewal tools replace them without touching the configuration.
const certificateAge = time.Minute

// port is a listener, and its certificate if it has one.
type port struct {
	listener    net.Listener
	certificate atomic.Pointer[certificate]
}

type certificate struct {
	files  *config.TLS
	config *tls.Config
	loaded time.Time
}

// loadCertificate returns nil for a port without TLS.
func loadCertificate(files *config.TLS) (*certificate, error) {
	loaded, err := files.Config()
	if loaded == nil || err != nil {
		return nil, err
	}
	return &certificate{files: files, config: loaded, loaded: time.Now()}, nil
}

func openPort(address string, files *config.TLS) (*port, error) {
	cert, err := loadCertificate(files)
	if err != nil {
		return nil, err
	}
	listener, err := socket.Listen(address)
	if err != nil {
		return nil, err
	}
	p := &port{listener: listener}
	p.certificate.Store(cert)
	return p, nil
}

func (p *port) close() {
	if p != nil {
		_ = p.listener.Close()
	}
}

// tlsConfig returns settings that always use the newest certificate, or nil without TLS.
func (p *port) tlsConfig() *tls.Config {
	if p.certificate.Load() == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return p.currentConfig(), nil },
	}
}

func (p *port) currentConfig() *tls.Config {
	old := p.certificate.Load()
	if time.Since(old.loaded) < certificateAge {
		return old.config
	}
	next, err := loadCertificate(old.files)
	if err != nil { // perhaps halfway through a renewal
		next = &certificate{files: old.files, config: old.config, loaded: time.Now()}
	}
	p.certificate.CompareAndSwap(old, next)
	return next.config
}

// secured returns the listener, behind TLS if the port has a certificate.
func (p *port) secured() net.Listener {
	if settings := p.tlsConfig(); settings != nil {
		return tls.NewListener(p.listener, settings)
	}
	return p.listener
}

func (p *port) url() string {
	host, number, _ := net.SplitHostPort(p.listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if p.certificate.Load() != nil {
		return "https://" + net.JoinHostPort(host, number)
	}
	return "http://" + net.JoinHostPort(host, number)
}
