package control

import (
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/config"
)

func TestCallerOutranksTheFileAfterAClockRanAhead(t *testing.T) {
	now := time.Now()
	ahead := now.Add(time.Hour).UnixMicro()
	byAdmin, byFile := nextRank(ahead, true, Caller{Role: config.RoleAdmin}, now), ahead
	for range 10 {
		byFile = nextRank(byFile, true, Caller{Name: "file"}, now)
	}
	if byAdmin <= byFile {
		t.Errorf("the admin's change has rank %d, and the file's %d", byAdmin, byFile)
	}
}
