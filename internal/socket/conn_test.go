package socket

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

// connect returns both ends of a connection to a new port.
func connect(t *testing.T) (accepted *Conn, peer net.Conn) {
	t.Helper()
	l, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if peer, err = net.Dial("tcp", l.Addr().String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = peer.Close() })
	plain, err := l.Accept()
	if err == nil {
		accepted, err = Wrap(plain)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	_ = peer.SetDeadline(time.Now().Add(time.Minute))
	return accepted, peer
}

func TestConvoyGivesEachWriteItsOwnResult(t *testing.T) {
	var q convoy
	var writers sync.WaitGroup
	for i := range 32 {
		c, peer := connect(t)
		message, broken := fmt.Appendf(nil, "%*d", 1+i*7, i), i%8 == 0
		if broken {
			_ = c.CloseWrite()
		}
		writers.Go(func() {
			const times = 50
			for range times {
				n, errno := q.send(&c.parcel, uintptr(c.fd), message)
				if broken && errno != syscall.EPIPE || !broken && (errno != 0 || n != len(message)) {
					t.Errorf("connection %d wrote %d of %d bytes: %v", i, n, len(message), errno)
				}
			}
			_ = c.CloseWrite()
			if got, _ := io.ReadAll(peer); !broken && !bytes.Equal(got, bytes.Repeat(message, times)) {
				t.Errorf("connection %d delivered %q", i, got)
			}
		})
	}
	writers.Wait()
}

func TestGoneTellsConnectionsApart(t *testing.T) {
	staying, talking := connect(t)
	left, leaving := connect(t)
	for _, peer := range []net.Conn{talking, leaving} {
		if _, err := peer.Write([]byte("unread")); err != nil {
			t.Fatal(err)
		}
	}
	_ = leaving.Close()
	testenv.Eventually(t, "only the one that left is gone", func() bool {
		return slices.Equal(Gone([]*Conn{staying, left}), []bool{false, true})
	})
}
