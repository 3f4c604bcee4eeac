package upstream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/valyala/fasthttp/fasthttpproxy"
	"golang.org/x/net/http/httpproxy"

	"github.com/turnout-gateway/turnout/internal/socket"
)

// endpoint is all that decides whether a connection can be shared.
type endpoint struct {
	address     string
	secure      bool
	authorities string // PEM
}

type dialer struct {
	address string
	tls     *tls.Config // nil for plain HTTP
	proxied bool        // through HTTPS_PROXY
}

func newDialer(at endpoint) (*dialer, error) {
	d := &dialer{address: at.address}
	if !at.secure {
		return d, nil
	}
	host, _, _ := net.SplitHostPort(at.address)
	d.tls = &tls.Config{ServerName: host, NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if at.authorities != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM([]byte(at.authorities)) {
			return nil, errors.New("its ca_file holds no PEM certificate")
		}
		d.tls.RootCAs = roots
	}
	via, err := httpproxy.FromEnvironment().ProxyFunc()(&url.URL{Scheme: "https", Host: at.address})
	if err != nil {
		return nil, errors.New("HTTPS_PROXY is not a usable address") // it may hold a password
	}
	d.proxied = via != nil
	return d, nil
}

// dial connects and shakes hands, all before the context's deadline.
func (d *dialer) dial(ctx context.Context) (*conn, error) {
	plain, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	sock, err := socket.Wrap(plain)
	if err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	c := &conn{socket: sock, stream: sock}
	if d.tls != nil {
		secured := tls.Client(sock, d.tls)
		if err := secured.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, err
		}
		c.stream = secured
	}
	return c, nil
}

func (d *dialer) connect(ctx context.Context) (net.Conn, error) {
	if !d.proxied {
		return new(net.Dialer).DialContext(ctx, "tcp", d.address)
	}
	deadline, _ := ctx.Deadline()
	timeout := time.Until(deadline)
	tunnel := fasthttpproxy.Dialer{Timeout: timeout, ConnectTimeout: timeout, DialDualStack: true}
	dial, err := tunnel.GetDialFuncForTLS(true, true)
	if err != nil {
		return nil, err
	}
	return dial(d.address)
}

// Reach checks that a connection to the backend can be made.
func (b *Backend) Reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, b.connect)
	defer cancel()
	c, err := b.pool.dialer.dial(ctx)
	if err != nil {
		return unreachable(err)
	}
	c.close()
	return nil
}
