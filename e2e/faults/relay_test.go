package faults

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
)

// relay stands in front of a Redis server and can lose what it sends.
type relay struct {
	port int
	// lossy has half of the gateways' commands run, and their connections break
	// in place of the reply. lagging withholds the replication stream.
	lossy, lagging atomic.Bool
}

func startRelay(t *testing.T, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &relay{port: listener.Addr().(*net.TCPAddr).Port}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, target)
		}
	}()
	return r
}

func (r *relay) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var doomed, replicating atomic.Bool
	go pump(client, server, func(command []byte) bool {
		if bytes.Contains(command, []byte("PSYNC")) {
			replicating.Store(true)
		}
		if r.lossy.Load() && bytes.Contains(command, []byte("turnout")) && !bytes.Contains(command, []byte("__sentinel__")) && rand.N(2) == 0 {
			doomed.Store(true)
		}
		return true
	})
	pump(server, client, func([]byte) bool {
		if doomed.Load() {
			client.Close()
		}
		return !replicating.Load() || !r.lagging.Load()
	})
}

// pump copies what pass lets through until either side ends, and then closes both.
func pump(from, to net.Conn, pass func([]byte) bool) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && pass(buffer[:n]) {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
