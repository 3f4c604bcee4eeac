package socket

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAcceptedConnectionsAreKeptAlive(t *testing.T) {
	l, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	client, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	plain, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	c, err := Wrap(plain)
	if err != nil {
		t.Fatal(err)
	}
	var on, idle int
	err = c.raw.Control(func(fd uintptr) {
		on, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE)
		idle, _ = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, keepIdle)
	})
	if err != nil || on != 1 || idle != 15 {
		t.Errorf("keep-alive is %d after %d s: %v", on, idle, err)
	}
}
