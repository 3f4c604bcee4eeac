package faults

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// injection causes one fault, and returns when it is over.
type injection func(random *rand.Rand)

// during records a fault that lasts as long as cause runs.
func (r *rig) during(k kind, replica int, cause func()) {
	from := r.now()
	cause()
	r.record(func() { r.faults = append(r.faults, fault{span{from, r.now()}, k, replica}) })
}

func (r *rig) storeFaults() []injection {
	if r.redis == nil {
		p := r.replicas[0]
		limit := func(bytes string) func() {
			return func() {
				p.process.Lock()
				defer p.process.Unlock()
				p.Limit("fsize=" + bytes + ":")
			}
		}
		// The store's files are longer than this, and the log is shorter.
		fill := r.outage(diskFilled, limit("32768"), limit("unlimited"))
		return []injection{fill, fill, fill}
	}
	s := r.redis
	memory := func(bytes int) func() { return func() { s.master.Do("CONFIG", "SET", "maxmemory", bytes) } }
	return []injection{
		r.outage(restarted, func() { s.master.Kill() }, func() { s.master.Restart() }),
		r.outage(frozen, func() { s.master.Freeze() }, func() { s.master.Thaw() }),
		r.outage(filled, memory(1), memory(0)),
		r.outage(repliesLost, func() { s.master.lossy.Store(true) }, func() { s.master.lossy.Store(false) }),
		func(random *rand.Rand) {
			// What is stored from here on may not have reached the standby.
			r.during(failedOver, 0, func() {
				s.catchUp()
				s.failOver(between(random, 0, 500*time.Millisecond))
				r.awaitStore()
			})
			s.rejoin()
		},
	}
}

func (r *rig) outage(k kind, begin, end func()) injection {
	return func(random *rand.Rand) {
		r.during(k, 0, func() {
			begin()
			time.Sleep(between(random, 200*time.Millisecond, *longestOutage))
			end()
			r.awaitStore()
		})
	}
}

// awaitStore waits until the replicas have found the store again by themselves.
func (r *rig) awaitStore() {
	for _, p := range r.replicas {
		testenv.Eventually(r.t, "a replica reads the store again", func() bool {
			return p.down.Load() || r.get(p, "/splits/shop/predictions?limit=1").Status == http.StatusOK
		})
	}
}

func (r *rig) flush(*rand.Rand) { r.during(flushed, 0, r.redis.master.Flush) }

func (r *rig) processFaults() []injection {
	return []injection{r.kill, r.kill, r.stop, r.reload, r.misedit}
}

func (r *rig) kill(random *rand.Rand) {
	p, _ := r.pick(random)
	r.replace(p, killed, p.Kill, between(random, 0, 500*time.Millisecond))
}

func (r *rig) stop(random *rand.Rand) {
	p, _ := r.pick(random)
	r.replace(p, stopped, func() {
		from := r.now()
		p.Signal(syscall.SIGTERM)
		if p.Wait() == 0 {
			return
		}
		// It has said that it could not store what it held, which makes it a kill.
		if !strings.Contains(p.Log(), "store the last predictions") {
			r.t.Errorf("replica %d did not stop cleanly", p.index)
		}
		r.record(func() { r.faults = append(r.faults, fault{span{from, r.now()}, killed, p.index}) })
	}, 0)
}

func (r *rig) replace(p *replica, k kind, end func(), pause time.Duration) {
	p.down.Store(true)
	defer p.down.Store(false)
	p.process.Lock()
	defer p.process.Unlock()
	r.during(k, p.index, func() {
		end()
		time.Sleep(pause)
		p.Start()
	})
}

func (r *rig) reload(*rand.Rand) {
	r.edition++
	for _, p := range r.replicas {
		r.load(p, reloaded, r.config(fmt.Sprint(r.edition)), "true")
	}
}

func (r *rig) misedit(random *rand.Rand) {
	p, _ := r.pick(random)
	mistake := []string{"stickey: SECRET-typo\n", "  - {name: x, variants: [{name: y, backend: none}]}\n", "tls: {cert_file:SECRET-open\n"}[random.IntN(3)]
	r.load(p, misedited, r.config(invalidEdition)+mistake, "false")
	time.Sleep(2 * tick)
	r.load(p, reloaded, r.config(fmt.Sprint(r.edition)), "true")
}

func (r *rig) load(p *replica, k kind, config, ok string) {
	r.during(k, p.index, func() {
		last := func() harness.Response { return r.get(p, "/status") }
		before := last().Get("last_reload.time").String()
		p.WriteConfig(config)
		p.Signal(syscall.SIGHUP)
		testenv.Eventually(r.t, "the file is read, with ok = "+ok, func() bool {
			reload := last().Get("last_reload")
			return reload.Get("time").String() != before && reload.Get("ok").String() == ok
		})
	})
}

// jumpClock sets one replica's clock wrong for a while.
func (r *rig) jumpClock(random *rand.Rand) {
	p := r.replicas[random.IntN(len(r.replicas))]
	shift := []time.Duration{time.Minute, time.Hour, 49 * time.Hour}[random.IntN(3)] * time.Duration(1-2*random.IntN(2))
	r.during(clockJumped, p.index, func() {
		r.shiftClock(p, shift)
		time.Sleep(between(random, 500*time.Millisecond, 3*time.Second))
		r.shiftClock(p, 0)
	})
}

func (r *rig) shiftClock(p *replica, shift time.Duration) {
	file, err := os.OpenFile(p.clockFile, os.O_WRONLY, 0)
	harness.Must(r.t, err)
	defer file.Close()
	harness.Must(r.t, binary.Write(file, binary.LittleEndian, int64(shift.Seconds())))
	testenv.Eventually(r.t, "the replica's clock is off by "+shift.String(), func() bool {
		return (time.Until(p.Admin("GET", "/status", "").Get("time").Time()) - shift).Abs() < 10*time.Second
	})
}

func (r *rig) backendFaults() []injection {
	var faults []injection
	for _, c := range []conduct{trickles, resets, stalls, cuts, halts, overlong, overruns, unended} {
		faults = append(faults, func(random *rand.Rand) {
			m := r.models[random.IntN(len(r.models))]
			m.conduct.Store(&c)
			time.Sleep(between(random, 100*time.Millisecond, 400*time.Millisecond))
			m.conduct.Store(new(sound))
		})
	}
	return faults
}
