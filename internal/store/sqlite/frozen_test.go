package sqlite

import (
	"testing"

	"github.com/turnout-gateway/turnout/internal/store"
)

// Claims reach the blocks by the hundred thousand, so the frozen stores of e2e have none there.
func TestBlocksOfFormat1AreRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := openIn(t, dir)
	must(t, s.file.writer.exec(t.Context(), `INSERT OR REPLACE INTO blocks VALUES
		(0, x'7f000000000000000000000000000000800000000000036c6f77'),
		(4611686018427387904, x'800000000000000000000000000000008000000000000468696768')`))
	must(t, s.Close())
	found, err := openIn(t, dir).Claim(t.Context(), []store.Claim{{Key: claimKey{0x7f}}, {Key: claimKey{0x80}}})
	must(t, err)
	if string(found[0].Value) != "low" || string(found[1].Value) != "high" || found[1].Expires.UnixMilli() != 1<<47 {
		t.Errorf("found %+v", found)
	}
}
