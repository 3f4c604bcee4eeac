package main

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/sticky"
	"github.com/turnout-gateway/turnout/internal/store"
)

// keptIDs is how many of the newest predictions feedback is spread over.
const keptIDs = 1_000_000

// An entity's variant is its number's parity, which its hash would not give.
var storeOdds = &split.Odds{Variants: []string{"a", "b"}, P: []float64{0.5, 0.5}}

func appendEntity(dst []byte, n int) []byte {
	return strconv.AppendInt(append(dst, "user-"...), int64(n), 10)
}

func (r *storeRun) timeOf(prediction int) time.Time {
	return r.first.Add(time.Duration(prediction) * (r.last.Sub(r.first) / time.Duration(r.size))).Truncate(time.Millisecond)
}

func (r *storeRun) fill(options gatewayOptions, open func() (store.Store, error), dir string) error {
	chat, quiet, err := r.register(options)
	if err != nil {
		return err
	}
	s, err := open()
	if err != nil {
		return err
	}
	var ownBytes int
	var both errgroup.Group
	both.Go(func() error { return r.fillEntities(s, chat) })
	both.Go(func() (err error) {
		ownBytes, err = r.fillPredictions(s, chat, quiet)
		return err
	})
	err = both.Wait()
	// The fill outruns the merging of claims by more than traffic can, so that gets time to finish.
	(&process{pids: []int{os.Getpid()}}).awaitIdle()
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	return r.measureFiles(dir, ownBytes)
}

// register has a gateway publish the splits and start an experiment, and returns their plans.
func (r *storeRun) register(options gatewayOptions) (chat, quiet *split.Plan, err error) {
	gw, err := r.startGateway(options)
	if err != nil {
		return nil, nil, err
	}
	defer gw.stop()
	r.experiment, err = r.startExperiment(gw)
	plan := func(name string) *split.Plan {
		var s struct {
			ID       string
			Variants []split.Arm
		}
		err = errors.Join(err, r.call(http.MethodGet, gw.admin+"/api/v1/splits/"+name, nil, &s))
		return &split.Plan{SplitID: s.ID, Split: name, Arms: s.Variants}
	}
	chat, quiet = plan(measuredSplit), plan("other-0")
	chat.Experiments = []string{r.experiment}
	return chat, quiet, err
}

func (r *storeRun) fillEntities(s store.Store, plan *split.Plan) error {
	salt, err := strconv.ParseUint(plan.SplitID, 16, 64) // a split's id spells its first salt
	if err != nil {
		return err
	}
	memory := sticky.New(s, sticky.Options{Wait: time.Minute})
	defer memory.Close()
	const clients = 256
	var all errgroup.Group
	for client := range clients {
		all.Go(func() error {
			ask := sticky.Ask{Salt: salt, Now: time.Now(), TTL: split.DefaultStickyTTL, Holds: func(string) bool { return true }}
			for i := client; i < r.size && r.ctx.Err() == nil; {
				ask.Entity, ask.Proposed = appendEntity(ask.Entity[:0], i), sticky.Claim{Variant: storeOdds.Variants[i%2], Odds: storeOdds}
				if _, how := memory.Resolve(&ask); how == sticky.Hashed { // the store is catching up
					time.Sleep(50 * time.Millisecond)
				} else {
					i += clients
				}
			}
			return r.ctx.Err()
		})
	}
	return all.Wait()
}

// fillPredictions stores one for each entity, and a hundred early ones of the
// quiet split. It returns the bytes of their entities and answers.
func (r *storeRun) fillPredictions(s store.Store, chat, quiet *split.Plan) (ownBytes int, err error) {
	l, err := ledger.Open(s, ledger.Options{})
	if err != nil {
		return 0, err
	}
	random := rand.New(rand.NewPCG(1, 2))
	p := split.Prediction{Odds: storeOdds, Reason: split.ReasonSticky, ByEntity: true, Drawn: true, Outcome: split.Success, Status: http.StatusOK, CostKnown: true}
	record := func(plan *split.Plan, i int) {
		p.Plan, p.Time, p.Arm, p.ServedBy = plan, r.timeOf(i), i%2, i%2
		p.Entity, p.Answer = appendEntity(p.Entity[:0], i), strconv.AppendInt(p.Answer[:0], random.Int64N(10), 10)
		p.FirstByte = time.Duration(random.Int64N(int64(time.Second)))
		p.FirstToken, p.Latency = p.FirstByte, p.FirstByte+time.Duration(random.Int64N(int64(5*time.Second)))
		p.Usage = split.Usage{Known: true, Input: random.Int64N(4000), Output: random.Int64N(500)}
		p.Cost = (&split.Price{Input: 2, Output: 8}).Cost(p.Usage)
		l.Begin(&p)
		l.Record(&p)
		ownBytes += len(p.Entity) + len(p.Answer)
	}
	for i := range 100 {
		record(quiet, i)
	}
	for i := 0; i < r.size && err == nil; i++ {
		if record(chat, i); i >= r.size-keptIDs {
			r.ids = append(r.ids, string(l.AppendID(nil, &p)))
		}
		if (i+1)%20_000 == 0 { // about as often as a busy gateway flushes
			err = l.Sync(r.ctx)
		}
	}
	return ownBytes, cmp.Or(err, l.Close(r.ctx))
}

// measureFiles does nothing for a store that has none.
func (r *storeRun) measureFiles(dir string, ownBytes int) error {
	files, err := os.ReadDir(dir)
	var claims, rest int64
	for _, file := range files {
		info, err := os.Stat(filepath.Join(dir, file.Name()))
		switch {
		case err != nil:
			return err
		case strings.HasPrefix(file.Name(), "claims"):
			claims += info.Size()
		default:
			rest += info.Size()
		}
	}
	if len(files) > 0 {
		r.set("Bytes on disk per prediction, beside its entity and answer", float64(rest-int64(ownBytes))/float64(r.size))
		r.set("Bytes on disk per entity", float64(claims)/float64(r.size))
	}
	return err
}
