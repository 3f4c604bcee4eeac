package socket

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestAcceptedConnectionsAreKeptAlive(t *testing.T) {
	c, _ := connect(t)
	var on, idle int
	err := c.raw.Control(func(fd uintptr) {
		on, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE)
		idle, _ = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, keepIdle)
	})
	if err != nil || on != 1 || idle != 15 {
		t.Errorf("keep-alive is %d after %d s: %v", on, idle, err)
	}
}
