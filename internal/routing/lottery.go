package routing

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/split"
)

// lottery draws a variant by weighted rendezvous hashing: each variant has an
// exponential clock, seeded by its name, and the first to ring wins. Unlike
// ranges on a line, this moves only the entities that a change of shares must
// move, and spreads a removed variant's over the rest in proportion.
type lottery struct {
	odds    *split.Odds
	tickets []ticket
}

type ticket struct {
	arm  int
	seed uint64
	pace float64 // 1 / probability
}

// newLottery gives everything to fallback when nothing has weight.
func newLottery(names []string, seeds []uint64, weights []float64, fallback int) lottery {
	total := 0.0
	for _, w := range weights {
		total += w
	}
	if total == 0 {
		weights[fallback], total = 1, 1
	}
	l := lottery{odds: &split.Odds{Variants: names, P: weights}}
	for i := range weights {
		// Shares that already add up stay as given, without a rounding error.
		if math.Abs(total-1) > 1e-9 {
			weights[i] /= total
		}
		if weights[i] > 0 {
			l.tickets = append(l.tickets, ticket{arm: i, seed: seeds[i], pace: 1 / weights[i]})
		}
	}
	return l
}

func (l *lottery) draw(point uint64) int {
	winner, first := l.tickets[0].arm, math.Inf(1)
	for _, t := range l.tickets {
		u := float64(int64(mix(point^t.seed)>>11)) / (1 << 53)
		// -ln(1-u) is at least u, which rules out most tickets without a logarithm.
		if u*t.pace >= first {
			continue
		}
		if rings := -math.Log(1-u) * t.pace; rings < first {
			winner, first = t.arm, rings
		}
	}
	return winner
}

// hash places an entity in a split. Changing it, or draw, moves users between
// variants, so fixtures pin both.
func hash(salt uint64, entity []byte) uint64 { return mix(xxhash.Sum64(entity) ^ mix(salt)) }

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
