package app_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/app"
	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// routeTo is a file with one split on a backend of this name.
func routeTo(name, url string) string {
	return fmt.Sprintf("backends: {%[1]s: {url: %[2]q}}\nsplits: [{name: s, variants: [{name: %[1]s, backend: %[1]s}]}]\n", name, url)
}

func TestReloadsFailNoRequest(t *testing.T) {
	t.Parallel()
	files := []string{routeTo("one", apptest.Backend(t, "1")), routeTo("two", apptest.Backend(t, "2"))}
	g := apptest.Start(t, files[0])
	var stop atomic.Bool
	var sent atomic.Int64
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			for !stop.Load() {
				if reply := g.Send("/", "{}"); reply.Status != http.StatusOK {
					t.Errorf("a request got %d: %s", reply.Status, reply.Body)
				}
				sent.Add(1)
			}
		})
	}
	for i := range 21 {
		if err := g.TryReload(files[i%2]); err != nil {
			t.Error(err)
		}
	}
	stop.Store(true)
	clients.Wait()
	g.Await("/splits/s/metrics", "total.requests", fmt.Sprint(sent.Load()))
	if logs := g.Logs(); strings.Contains(logs, "WARN") || strings.Contains(logs, "ERROR") {
		t.Errorf("all was well, yet the log says:\n%s", logs)
	}
}

func TestRefusedAndPartialReloads(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, routeTo("one", apptest.Backend(t, "1")))
	next := routeTo("two", apptest.Backend(t, "2"))
	if g.TryReload(next+"default_backend: nowhere") == nil {
		t.Fatal("an invalid file was taken")
	}
	g.Send("/", "{}").Want(200, "1")
	g.Admin("GET", "/status", "").Want(200, "nowhere").Has("last_reload.ok", "false")

	g.Reload(next + "listen: 127.0.0.1:1\nstore: {path: elsewhere}")
	g.Send("/", "{}").Want(200, "2")
	g.Admin("GET", "/status", "").Has("last_reload.ok", "true")
	if !strings.Contains(g.Logs(), `only with a restart" settings="listen, store"`) {
		t.Errorf("the log does not name the settings that wait:\n%s", g.Logs())
	}
}

func TestShutdownFinishesAndRecordsRequestsInFlight(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}), make(chan struct{})
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-release
	}))
	defer backend.Close()
	file := routeTo("slow", backend.URL) + "tick: 1h"
	g := apptest.Start(t, file)
	var work sync.WaitGroup
	work.Go(func() {
		if reply := g.Send("/", "{}"); reply.Status != http.StatusOK {
			t.Errorf("the request in flight got %d", reply.Status)
		}
	})
	<-arrived
	work.Go(g.Stop)
	testenv.Eventually(t, "the gateway says that it drains", func() bool {
		return g.Do("GET", g.AdminURL()+"/readyz", "").Status == http.StatusServiceUnavailable
	})
	close(release)
	work.Wait()
	g.Restart(file)
	g.Await("/splits/s/metrics", "total.successes", "1")
}

func TestFailedStartNamesTheCauseAndFreesItsPorts(t *testing.T) {
	t.Parallel()
	file := routeTo("one", apptest.Backend(t, "1"))
	running := apptest.Start(t, file)
	free := fmt.Sprintf("listen: 127.0.0.1:%d\n", testenv.FreePort(t))
	for _, c := range []struct{ settings, cause string }{
		{fmt.Sprintf("admin: {listen: %q}", strings.TrimPrefix(running.AdminURL(), "http://")), "admin.listen"},
		{"admin: {listen: '127.0.0.1:0'}", "open the store"},
	} {
		parsed, err := config.Parse("config.yaml", running.Dir, []byte(file+free+c.settings), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := app.Start(t.Context(), parsed, app.Options{}); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want a word on %s", err, c.cause)
		}
	}
	apptest.Start(t, file+free).Send("/", "{}").Want(200)
}

func TestIPv6(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	_ = probe.Close()
	g := apptest.Start(t, routeTo("one", apptest.Backend(t, "1"))+"listen: '[::1]:0'\nadmin: {listen: '[::1]:0'}")
	g.Send("/", "{}").Want(200)
	g.Await("/splits/s/metrics", "total.requests", "1")
}

// newCertificate replaces the files in dir, and returns a client that trusts only the new certificate.
func newCertificate(t *testing.T, dir string) *http.Client {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	trusted := x509.NewCertPool()
	for name, block := range map[string]*pem.Block{"cert": {Type: "CERTIFICATE", Bytes: certificate}, "key": {Type: "PRIVATE KEY", Bytes: key}} {
		trusted.AppendCertsFromPEM(pem.EncodeToMemory(block))
		if err := os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
}

func TestCertificatesReload(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := newCertificate(t, dir)
	files := fmt.Sprintf("{cert_file: %q, key_file: %q}", filepath.Join(dir, "cert"), filepath.Join(dir, "key"))
	file := routeTo("one", apptest.Backend(t, "1")) + fmt.Sprintf("tls: %s\nadmin: {tls: %s}", files, files)
	g := apptest.Start(t, file)
	for range 2 {
		g.Client = client
		g.Send("/", "{}").Want(200)
		g.Admin("GET", "/status", "").Want(200)
		client = newCertificate(t, dir)
		g.Reload(file)
	}
}
