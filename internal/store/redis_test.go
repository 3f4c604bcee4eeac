package store_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/redis"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func TestRedisAway(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Kill()
	c := checked{t, openRedis(t, server.URL)}
	wantUnavailable(t, calls(t.Context(), c.s))

	server.Restart()
	testenv.Eventually(t, "Redis is back", func() bool { return c.s.Commit(t.Context(), put("t", "k", "v")) == nil })
	epoch := c.info().Epoch

	server.Freeze()
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, cancel)
	for call, err := range calls(ctx, c.s) {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v, not its context's end", call, err)
		}
	}
	server.Thaw()
	c.want("t", "k", "v", 1)

	server.Flush()
	if err := c.s.Commit(t.Context(), store.Batch{Epoch: epoch}); !errors.Is(err, store.ErrConflict) || c.info().Epoch == epoch {
		t.Errorf("the epoch outlived the contents: %v", err)
	}
}

func TestRedisFull(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "maxmemory 4mb")
	c := checked{t, openRedis(t, server.URL)}
	c.wantClaim(claimOf("early", "a"), "a", true)
	value := []byte(strings.Repeat("x", 50_000))
	var err error
	batches := 0
	for ; err == nil; batches++ {
		b := appendTo("log", "entry")
		for part := range 5 {
			b.Writes = append(b.Writes, store.Write{Table: "t", Key: fmt.Sprint(batches, "/", part), Value: value})
		}
		err = c.s.Commit(t.Context(), b)
	}
	items, scanErr := c.s.Scan(t.Context(), store.Range{Table: "t"})
	entries, readErr := c.s.Read(t.Context(), "log", 0, 0)
	must(t, errors.Join(scanErr, readErr))
	if !errors.Is(err, store.ErrUnavailable) || len(entries) != batches-1 || len(items) != 5*len(entries) {
		t.Fatalf("batch %d gave %v, leaving %d items and %d entries", batches, err, len(items), len(entries))
	}

	server.Do("CONFIG", "SET", "maxmemory", "1")
	c.want("t", "0/0", string(value), 1)
	c.wantClaim(claimOf("early", "b"), "a", false)
	c.wantClaim(claimOf("late", "b"), "", false)
	if held, err := c.s.Lease(t.Context(), "leader", "me", time.Minute); !held || !strings.Contains(fmt.Sprint(c.info()), "Redis is full") {
		t.Errorf("lease: %v, %v; info: %+v", held, err, c.info())
	}
	c.commit(store.Batch{Writes: []store.Write{{Op: store.Delete, Table: "t", Key: "0/0"}}})
	c.want("t", "0/0", "", 0)
}

func TestRedisWarnings(t *testing.T) {
	t.Parallel()
	risky := checked{t, openRedis(t, testenv.StartRedis(t, "maxmemory 64mb", "maxmemory-policy volatile-lru").URL)}.info()
	if all := strings.Join(risky.Warnings, "\n"); !strings.Contains(all, "evict") || !strings.Contains(all, "persistence") || risky.Free >= 64<<20 || !risky.Shared {
		t.Errorf("a risky server has %+v", risky)
	}
	if safe := (checked{t, openRedis(t, testenv.StartRedis(t, "save 3600 1").URL)}).info(); len(safe.Warnings) > 0 {
		t.Errorf("a safe server has %q", safe.Warnings)
	}
}

func TestRedisNewerFormat(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	c := checked{t, openRedis(t, server.URL)}
	server.Do("HSET", "{turnout}:meta", "format", store.Format+1)
	if err := c.s.Commit(t.Context(), put("t", "k", "v")); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("Commit gave %v", err)
	}
	c.want("t", "k", "", 0)
	testenv.Eventually(t, "Open refuses the store", func() bool {
		s, err := redis.Open(server.URL)
		if err == nil {
			must(t, s.Close())
		}
		return errors.Is(err, store.ErrNewerFormat)
	})
}

func TestRedisTLSAndPassword(t *testing.T) {
	t.Parallel()
	cert, key := writeCertificate(t)
	port := testenv.FreePort(t)
	testenv.StartRedis(t, fmt.Sprint("tls-port ", port), "tls-cert-file "+cert, "tls-key-file "+key,
		"tls-auth-clients no", "requirepass s3cret/@pass")
	url := func(password, query string) string {
		return fmt.Sprintf("rediss://:%s@127.0.0.1:%d/3%s", password, port, query)
	}
	for call, err := range calls(t.Context(), openRedis(t, url("s3cret%2F@pass", "?ca_file="+cert))) {
		if err != nil {
			t.Errorf("%s: %v", call, err)
		}
	}
	for _, bad := range []string{url("s3cret-but-wrong", "?ca_file="+cert), url("s3cret%2F@pass", "")} {
		errs := calls(t.Context(), openRedis(t, bad))
		if wantUnavailable(t, errs); strings.Contains(fmt.Sprint(errs), "s3cret") {
			t.Errorf("the password is in %v", errs)
		}
	}
}

// writeCertificate saves the loopback certificate of package httptest.
func writeCertificate(t *testing.T) (cert, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := t.TempDir()
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
	return cert, key
}

// The Cluster client resends a command whose reply is lost, unlike the others.
func TestClusterLostReply(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	node := testenv.StartRedis(t, "cluster-enabled yes", fmt.Sprint("cluster-port ", testenv.FreePort(t)),
		"cluster-announce-ip 127.0.0.1", fmt.Sprint("cluster-announce-port ", listener.Addr().(*net.TCPAddr).Port))
	node.Do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	var lose atomic.Bool
	go relay(listener, node.Addr, &lose)

	c := checked{t, openRedis(t, "redis+cluster://"+listener.Addr().String())}
	testenv.Eventually(t, "the cluster is up", func() bool { return c.s.Commit(t.Context(), store.Batch{}) == nil })
	lose.Store(true)
	c.commit(appendTo("log", "once"))
	if lose.Load() {
		t.Fatal("no reply was lost")
	}
	c.wantLog("log", 0, 0, "1once ")
}

// relay passes connections on to addr. When lose is set, it cuts the next one
// that carries the reply to a commit.
func relay(l net.Listener, addr string, lose *atomic.Bool) {
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", addr)
		if err != nil {
			client.Close()
			return
		}
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		go func() {
			defer client.Close()
			reply := make([]byte, 4096)
			for {
				n, err := server.Read(reply)
				if err != nil || strings.Contains(string(reply[:n]), "done") && lose.Swap(false) {
					return
				}
				_, _ = client.Write(reply[:n])
			}
		}()
	}
}
