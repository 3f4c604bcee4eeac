// The fault run adds this file and clock.s to the gateway's build, through
// overlay.json. They put a function in front of the vDSO's clock_gettime, so
// that the process's wall clock can jump while its monotonic clock runs on,
// just as when the system's clock is set.

package main

import (
	"os"
	"syscall"
)

var (
	// clockShift points at the seconds to add, in a file that the test writes to.
	clockShift *byte
	realClock  uintptr
)

func hookClock()

func init() {
	path := os.Getenv("CLOCK_SHIFT_FILE")
	if path == "" {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	shared, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	clockShift = &shared[0]
	hookClock()
}
