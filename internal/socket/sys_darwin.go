package socket

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const keepIdle = unix.TCP_KEEPALIVE

// established is TCPS_ESTABLISHED of <netinet/tcp_fsm.h>.
const established = 4

func recv(fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	n, _, err := unix.Recvfrom(int(fd), p, flags)
	return n, errnoOf(err)
}

func send(fd uintptr, p []byte) (int, syscall.Errno) {
	n, err := unix.Write(int(fd), p)
	return n, errnoOf(err)
}

func errnoOf(err error) syscall.Errno {
	var errno syscall.Errno
	errors.As(err, &errno)
	return errno
}

func peerClosed(fd uintptr) bool {
	info, err := unix.GetsockoptTCPConnectionInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	return err != nil || info.State != established
}

// macOS drops the send queue when the peer resets, so it proves nothing.
func unacknowledged(uintptr) int { return 0 }
