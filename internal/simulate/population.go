package simulate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
)

// person is an entity of a sticky split.
type person struct {
	id          []byte
	errorFactor float64
	slowness    float64 // in standard deviations
	noisy       bool

	// The standing claim.
	arm     int
	odds    *split.Odds
	expires time.Duration
}

// anybody sends the requests of a split that is not sticky.
var anybody = &person{id: []byte{}, errorFactor: 1}

// population is the entities, with lognormal activity and exponential error rates.
type population struct {
	people []person
	// activity is cumulative.
	activity []float64
}

func newPopulation(w *world) *population {
	p := &population{}
	total := 0.0
	add := func(who person, activity float64) {
		total += activity
		p.people, p.activity = append(p.people, who), append(p.activity, total)
	}
	for i := range w.Entities {
		who := person{id: []byte(strconv.Itoa(i)), errorFactor: w.random.ExpFloat64(), slowness: w.random.NormFloat64()}
		add(who, math.Exp(w.random.NormFloat64()))
	}
	for i := w.Entities; w.Noisy.Share > 0; i++ {
		id := []byte(strconv.Itoa(i))
		if choice, err := w.route.Choose(&routing.Request{Entity: id}, 0); err != nil || choice.Arm == w.Noisy.Variant {
			add(person{id: id, noisy: true}, total*w.Noisy.Share/(1-w.Noisy.Share))
			break
		}
	}
	return p
}

func (p *population) draw(random *rand.Rand) *person {
	if p == nil {
		return anybody
	}
	i, _ := slices.BinarySearch(p.activity, random.Float64()*p.activity[len(p.activity)-1])
	return &p.people[i]
}

// claim keeps the call on the entity's variant while that holds, or else makes the call's own its claim.
func (who *person) claim(c *call, route *routing.Route) {
	if c.at < who.expires && route.Arms[c.arm].Holds(route.Arms[who.arm].Name) {
		c.arm, c.odds, c.drawn = who.arm, who.odds, false
		return
	}
	who.arm, who.odds, who.expires = c.arm, c.odds, c.at+route.Spec.StickyTTL.Or(split.DefaultStickyTTL)
}
