package tally

import (
	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/stats"
)

// Buckets is the number of independent groups whose spread gives a variance.
const Buckets = stats.Buckets

// Bucket returns the prediction's group: by its entity if that determined the
// variant, else by its serial. Stored sums depend on it, so it must not change.
func Bucket(p *split.Prediction) int {
	h := p.Serial.Writer*0x9e3779b97f4a7c15 + p.Serial.Seq
	if p.ByEntity {
		h = xxhash.Sum64(p.Entity)
	}
	// The salt and the mixing make the bucket independent of the assignment's hash.
	h ^= 0x6275636b65747321
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return int(h >> 32 % Buckets)
}
