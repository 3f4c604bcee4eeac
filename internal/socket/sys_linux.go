package socket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	keepIdle = unix.TCP_KEEPIDLE
	sendMore = unix.MSG_MORE
)

// The sockets never block, so their calls need not tell the scheduler. Telling
// it wakes its monitor thread, which on a stream costs as much as the call.

func recv(fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), uintptr(flags), 0, 0)
	return int(n), errno
}

func send(fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), uintptr(flags|unix.MSG_NOSIGNAL), 0, 0)
	return int(n), errno
}

// hungUp reports for each descriptor whether its peer has closed its side.
func hungUp(fds []int32) []bool {
	polled, closed := make([]unix.PollFd, len(fds)), make([]bool, len(fds))
	for i, fd := range fds {
		polled[i] = unix.PollFd{Fd: fd, Events: unix.POLLRDHUP}
	}
	_, _ = unix.Poll(polled, 0) // when interrupted it reports nothing, and the caller asks again
	for i := range polled {
		closed[i] = polled[i].Revents != 0
	}
	return closed
}

func unacknowledged(fd uintptr) int {
	n, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
	return n
}
