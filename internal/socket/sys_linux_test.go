package socket

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnnouncedBytesLeaveWithTheLastWrite(t *testing.T) {
	c, _ := connect(t)
	c.Announce(len("head" + "body"))
	for _, step := range []struct {
		text string
		held int
	}{{"head", 4}, {"body", 0}, {"unannounced", 0}} {
		if _, err := c.Write([]byte(step.text)); err != nil {
			t.Fatal(err)
		}
		wantHeld(t, c, step.text, step.held)
	}
}

func TestPushEndsABrokenPromise(t *testing.T) {
	c, _ := connect(t)
	c.Announce(100)
	if _, err := c.Write([]byte("less")); err != nil {
		t.Fatal(err)
	}
	c.Push()
	wantHeld(t, c, "the push", 0)
}

// wantHeld allows fewer bytes, because the kernel sends them by itself after a while.
func wantHeld(t *testing.T, c *Conn, after string, most int) {
	t.Helper()
	if held, err := unix.IoctlGetInt(int(c.fd), unix.SIOCOUTQNSD); err != nil || held > most {
		t.Errorf("after %s, %d bytes are held back: %v", after, held, err)
	}
}
