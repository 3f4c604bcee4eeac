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
		// The kernel sends held bytes by itself after a while, so fewer prove nothing.
		if held, err := unix.IoctlGetInt(int(c.fd), unix.SIOCOUTQNSD); err != nil || held > step.held {
			t.Errorf("after %s, %d bytes are held back: %v", step.text, held, err)
		}
	}
}
