package socket

import (
	"context"
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// probeEvery is the seconds of silence between keep-alive probes, which also
// keep a NAT from forgetting a client that waits minutes for its answer.
const probeEvery = 15

// Listen opens a TCP port. Its connections inherit their keep-alive settings,
// which net.Listen would spend four system calls on for each.
func Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) error {
		var refused error
		err := raw.Control(func(fd uintptr) {
			refused = errors.Join(
				unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
				unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, keepIdle, probeEvery),
				unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, probeEvery),
			)
		})
		return errors.Join(err, refused)
	}}
	config.SetMultipathTCP(false) // which takes no such settings on older kernels
	return config.Listen(context.Background(), "tcp", address)
}
