package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

// node is a Redis server that everybody else knows by its relay's port.
type node struct {
	*testenv.Redis
	*relay
}

// sentinel is a master, its replica and their watcher, which fails over only when told to.
type sentinel struct {
	t               *testing.T
	master, standby node
	watcher         *testenv.Redis
}

func startSentinel(t *testing.T) *sentinel {
	start := func() node {
		// Redis writes its log before it answers, so even without fsync a kill loses nothing.
		server := testenv.StartRedis(t, "appendonly yes", "appendfsync no", "user turnout on >SECRET-redis ~* &* +@all")
		n := node{server, startRelay(t, server.Addr)}
		n.Do("CONFIG", "SET", "replica-announce-port", n.port)
		n.Do("CONFIG", "REWRITE")
		return n
	}
	s := &sentinel{t: t, master: start(), standby: start()}
	s.follow()
	s.watcher = testenv.StartWatcher(t, s.master.port, time.Minute)
	return s
}

func (s *sentinel) url() string {
	return "redis+sentinel://turnout:SECRET-redis@" + s.watcher.Addr + "/turnout"
}

func (s *sentinel) follow() {
	s.standby.Do("REPLICAOF", "127.0.0.1", s.master.port)
	s.catchUp()
}

// catchUp returns once the standby has all that the master had at the call.
func (s *sentinel) catchUp() {
	mark := fmt.Sprint(time.Now().UnixNano())
	s.master.Do("SET", "mark", mark)
	testenv.Eventually(s.t, "the standby catches up", func() bool {
		got, _ := s.standby.Try("GET", "mark") // refused while it loads
		// After loading, it rewrites its log and would not survive a kill until that is done.
		disk, _ := s.standby.Try("INFO", "persistence")
		return got == mark && strings.Contains(disk, "aof_rewrite_in_progress:0") && strings.Contains(disk, "aof_rewrite_scheduled:0")
	})
}

// failOver kills the master, whose writes of the last lag never reached the standby.
func (s *sentinel) failOver(lag time.Duration) {
	s.master.lagging.Store(true)
	time.Sleep(lag)
	testenv.Eventually(s.t, "the watcher knows the standby", func() bool {
		_, err := s.watcher.Try("SENTINEL", "FAILOVER", "turnout")
		return err == nil
	})
	s.master.Kill()
	s.master, s.standby = s.standby, s.master
	testenv.Eventually(s.t, "the standby takes over", func() bool {
		return strings.Contains(s.watcher.Do("SENTINEL", "MASTER", "turnout"), fmt.Sprintf(" port %d ", s.master.port))
	})
}

// rejoin brings the old master back as the standby.
func (s *sentinel) rejoin() {
	s.standby.lagging.Store(false)
	s.standby.Restart()
	s.follow()
}
