package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis is a redis-server process that ends with the test.
type Redis struct {
	// URL is what store.redis takes. Addr is its host and port.
	URL, Addr string
	// Dir is the server's working folder, with its snapshots and redis.log.
	Dir string

	t    testing.TB
	port int
	args []string
	cmd  *exec.Cmd
}

// StartRedis starts a server that saves nothing by itself. The settings are
// further lines of redis.conf.
func StartRedis(t testing.TB, settings ...string) *Redis {
	t.Helper()
	return startServer(t, append([]string{`save ""`, "repl-diskless-sync-delay 0"}, settings...))
}

func startServer(t testing.TB, settings []string, flags ...string) *Redis {
	t.Helper()
	program := Program(t, "redis-server")
	r := &Redis{t: t, port: FreePort(t), Dir: t.TempDir()}
	r.Addr = fmt.Sprintf("127.0.0.1:%d", r.port)
	r.URL = "redis://" + r.Addr
	conf := filepath.Join(r.Dir, "redis.conf")
	text := fmt.Sprintf("bind 127.0.0.1\nport %d\nlogfile redis.log\n%s\n", r.port, strings.Join(settings, "\n"))
	must(t, os.WriteFile(conf, []byte(text), 0o600))
	r.args = append([]string{program, conf}, flags...)
	t.Cleanup(r.Kill)
	r.Restart()
	return r
}

// Restart starts the server again on the same port, killing it first if it
// runs. It comes back empty unless it has saved.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Kill()
	r.cmd = exec.CommandContext(context.Background(), r.args[0], r.args[1:]...)
	r.cmd.Dir = r.Dir
	must(r.t, r.cmd.Start())
	Eventually(r.t, "redis-server answers on "+r.Addr, func() bool {
		_, err := r.Try("PING")
		return err == nil || redis.IsAuthError(err)
	})
}

// Kill ends the server as kill -9 does.
func (r *Redis) Kill() {
	if r.cmd != nil && r.cmd.Process != nil {
		_ = r.cmd.Process.Kill() // it may have ended by itself
		_ = r.cmd.Wait()
	}
	r.cmd = nil
}

// Freeze stops the process, so that it accepts connections and answers nothing.
func (r *Redis) Freeze() {
	r.t.Helper()
	must(r.t, r.cmd.Process.Signal(syscall.SIGSTOP))
}

// Thaw lets a frozen server go on.
func (r *Redis) Thaw() {
	r.t.Helper()
	must(r.t, r.cmd.Process.Signal(syscall.SIGCONT))
}

// Flush empties the server.
func (r *Redis) Flush() {
	r.t.Helper()
	r.Do("FLUSHALL")
}

// Do runs a command and returns its reply as text.
func (r *Redis) Do(command ...any) string {
	r.t.Helper()
	reply, err := r.Try(command...)
	must(r.t, err)
	return reply
}

// Try is Do for a command that may fail.
func (r *Redis) Try(command ...any) (string, error) {
	ctx := context.Background()
	// Dialled here, because go-redis logs and pauses when nothing listens yet.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Addr)
	if err != nil {
		return "", err
	}
	client := redis.NewClient(&redis.Options{
		Dialer:   func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		Protocol: 2, MaxRetries: -1, DisableIdentity: true, ReadTimeout: Patience,
	})
	reply, err := client.Do(ctx, command...).Result()
	return fmt.Sprint(reply), errors.Join(err, client.Close())
}

// Sentinel is a master and its replica, watched by one sentinel.
type Sentinel struct {
	URL                      string
	Master, Replica, Watcher *Redis
}

// StartSentinel starts the three servers. Killing Master makes Replica take over.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	s := &Sentinel{Master: StartRedis(t)}
	s.Replica = StartRedis(t, fmt.Sprintf("replicaof 127.0.0.1 %d", s.Master.port))
	Eventually(t, "the replica follows", func() bool {
		return strings.Contains(s.Replica.Do("INFO", "replication"), "master_link_status:up")
	})
	s.Watcher = StartWatcher(t, s.Master.port, 2*time.Second)
	s.URL = "redis+sentinel://" + s.Watcher.Addr + "/turnout"
	return s
}

// StartWatcher starts a sentinel that calls the master at a loopback port
// "turnout", and replaces it when it has been silent for downAfter.
func StartWatcher(t testing.TB, port int, downAfter time.Duration) *Redis {
	t.Helper()
	return startServer(t, []string{
		fmt.Sprintf("sentinel monitor turnout 127.0.0.1 %d 1", port),
		fmt.Sprintf("sentinel down-after-milliseconds turnout %d", downAfter.Milliseconds()),
		fmt.Sprintf("sentinel failover-timeout turnout %d", downAfter.Milliseconds()*3/2),
	}, "--sentinel")
}

// Cluster is three masters that share the slots.
type Cluster struct {
	URL   string
	Nodes []*Redis
}

// StartCluster starts the nodes and waits until they agree.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	const nodes, slots = 3, 16384
	c := &Cluster{}
	var addrs []string
	for i := range nodes {
		bus := FreePort(t)
		node := StartRedis(t, "cluster-enabled yes", fmt.Sprintf("cluster-port %d", bus))
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		node.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/nodes, (i+1)*slots/nodes-1)
		for _, other := range c.Nodes {
			other.Do("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
		}
		c.Nodes, addrs = append(c.Nodes, node), append(addrs, node.Addr)
	}
	for _, node := range c.Nodes {
		Eventually(t, "the cluster forms", func() bool {
			return strings.Contains(node.Do("CLUSTER", "INFO"), "cluster_state:ok")
		})
	}
	c.URL = "redis+cluster://" + strings.Join(addrs, ",")
	return c
}
