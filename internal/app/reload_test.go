package app

import (
	"testing"

	"github.com/turnout-gateway/turnout/internal/config"
)

func TestAPortThatStaysPublicKeepsNeedingCredentials(t *testing.T) {
	t.Parallel()
	const public, private = "0.0.0.0:1", "127.0.0.1:1"
	written := &config.File{Listen: private, Admin: config.Admin{Listen: private}}
	for _, c := range []struct {
		traffic, admin string
		refused        bool
	}{{public, private, true}, {private, public, true}, {private, private, false}} {
		next, _ := keepFixed(&config.File{Listen: c.traffic, Admin: config.Admin{Listen: c.admin}}, written)
		if err := checkExposure(next, written); (err != nil) != c.refused {
			t.Errorf("with ports at %s and %s: %v", c.traffic, c.admin, err)
		}
	}
}
