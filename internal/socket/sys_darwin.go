package socket

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	keepIdle = unix.TCP_KEEPALIVE
	sendMore = 0 // macOS has no such flag
)

// established is TCPS_ESTABLISHED of <netinet/tcp_fsm.h>.
const established = 4

func recv(fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	n, _, err := unix.Recvfrom(int(fd), p, flags)
	return n, errnoOf(err)
}

func send(fd uintptr, p []byte, _ int) (int, syscall.Errno) {
	n, err := unix.Write(int(fd), p)
	return n, errnoOf(err)
}

func errnoOf(err error) syscall.Errno {
	var errno syscall.Errno
	errors.As(err, &errno)
	return errno
}

func hungUp(fds []int32) []bool {
	closed := make([]bool, len(fds))
	for i, fd := range fds {
		info, err := unix.GetsockoptTCPConnectionInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
		closed[i] = err != nil || info.State != established
	}
	return closed
}

// macOS drops the send queue when the peer resets, so it proves nothing.
func unacknowledged(uintptr) int { return 0 }
