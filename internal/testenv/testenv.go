// Package testenv gives tests real servers on free loopback ports.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Patience is how long a test waits for something, generous for busy machines.
const Patience = 30 * time.Second

// Program returns the path of an installed program. Without it the test is
// skipped, or with CI=true fails.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err == nil {
		return path
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed, and CI=true allows no skipping", name)
	}
	t.Skipf("%s is not installed; `make test` installs it", name)
	return ""
}

// FreePort returns a loopback port that nothing listens on.
//
// The port is left in TIME_WAIT, so for a minute the kernel hands it to nobody
// else, while a server that asks for it with SO_REUSEADDR gets it.
func FreePort(t testing.TB) int {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", l.Addr().String())
	must(t, err)
	server, err := l.Accept()
	must(t, err)
	must(t, server.Close())
	must(t, client.Close())
	must(t, l.Close())
	return l.Addr().(*net.TCPAddr).Port
}

// Eventually polls until happened reports true, and fails the test after Patience.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !happened(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain for: %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
