package breath

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkRestsOnlyOnOneCoreAndWhileItsPatienceLasts(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	const steps, step = 100, 2 * spell
	for _, c := range []struct {
		cores   int
		hurried bool
		rests   time.Duration
	}{{1, false, 5}, {1, true, 0}, {2, false, 0}} {
		runtime.GOMAXPROCS(c.cores)
		synctest.Test(t, func(t *testing.T) {
			var b Breath
			ctx, start := With(t.Context(), &b), time.Now()
			if b.Start(5 * (step + rest)); c.hurried {
				b.Hurry()
			}
			for range steps {
				time.Sleep(step)
				Take(ctx)
			}
			if rested := time.Since(start) - steps*step; rested != c.rests*rest {
				t.Errorf("%+v: rested for %v", c, rested)
			}
		})
	}
}
