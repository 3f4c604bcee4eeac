package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/store/redis"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
)

func init() {
	register("ledger", "feedback, and reading the prediction log; rows: embedded (10 million stored), redis (1 million)", func(b *bench) error {
		for _, name := range []string{"embedded", "redis"} {
			if b.wants(name) {
				if err := ledgerSuite(b, name); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

const ledgerConfig = `
store: {%s}
backends: {model: {url: "http://127.0.0.1:1"}}
splits:
  - {name: rare, match: {path_prefix: /rare}, variants: [{name: current, backend: model}, {name: concise, backend: model, path: /b}]}
  - {name: chat, variants: [{name: current, backend: model}, {name: concise, backend: model, path: /b}]}
`

// ledgerRun is a gateway on a store that holds many predictions.
type ledgerRun struct {
	*bench
	gateway *gateway
	stored  int
	// ids are those of the newest predictions.
	ids  []string
	rows [][]string
}

func (r *ledgerRun) report(work, format string, args ...any) {
	r.rows = append(r.rows, []string{work, fmt.Sprintf(format, args...)})
}

func ledgerSuite(b *bench, name string) error {
	defer b.stopAll()
	r, dir := &ledgerRun{bench: b, stored: 10e6}, filepath.Join(b.dir, "ledger")
	setting, open := fmt.Sprintf("path: %q", dir), func() (store.Store, error) { return sqlite.Open(dir) }
	if name == "redis" {
		_, addr, err := b.startRedis(loadCore)
		if err != nil {
			return err
		}
		setting, open = fmt.Sprintf(`redis: "redis://%s"`, addr), func() (store.Store, error) { return redis.Open("redis://" + addr) }
		r.stored = 1e6
	}
	options := gatewayOptions{config: fmt.Sprintf(ledgerConfig, setting)}
	plans, err := ledgerPlans(b, options)
	if err != nil {
		return err
	}
	ownBytes, err := r.fill(open, plans)
	if err != nil {
		return err
	}
	if name == "embedded" {
		r.report("Bytes on disk per prediction, beside its entity and answer", "%.1f", float64(ledgerFolderSize(dir)-ownBytes)/float64(r.stored))
	}
	if r.gateway, err = b.startGateway(options); err != nil {
		return err
	}
	err = errors.Join(r.reads(), r.export(), r.feedback())
	printTable(fmt.Sprintf("Prediction log, %s store, %d million predictions, one core", name, r.stored/1e6), []string{"work", "result"}, r.rows)
	return err
}

// ledgerPlans has a gateway register the splits, and returns the plans of chat and rare.
func ledgerPlans(b *bench, options gatewayOptions) (plans []*split.Plan, err error) {
	g, err := b.startGateway(options)
	if err != nil {
		return nil, err
	}
	defer g.stop()
	for _, name := range []string{"chat", "rare"} {
		var s struct {
			ID       string
			Variants []split.Arm
		}
		if err := b.call(http.MethodGet, g.admin+"/api/v1/splits/"+name, nil, &s); err != nil {
			return nil, err
		}
		plans = append(plans, &split.Plan{SplitID: s.ID, Split: name, Arms: s.Variants})
	}
	return plans, nil
}

// fill stores chat completions of the last day, and returns the bytes of their entities and answers.
func (r *ledgerRun) fill(open func() (store.Store, error), plans []*split.Plan) (ownBytes int64, err error) {
	s, err := open()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	l, err := ledger.Open(s, ledger.Options{})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, l.Close(context.Background())) }()
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	p := split.Prediction{
		Odds: &split.Odds{Variants: []string{"current", "concise"}, P: []float64{0.5, 0.5}}, Reason: split.ReasonSticky,
		ByEntity: true, Outcome: split.Success, Status: http.StatusOK, CostKnown: true,
	}
	for left := r.stored - 1; left >= 0 && err == nil; left-- {
		p.Plan, p.Time = plans[0], now.Add(-time.Duration(left)*(23*time.Hour/time.Duration(r.stored)))
		if left%100_000 == 99_999 && left > r.stored/2 {
			p.Plan = plans[1]
		}
		ledgerVary(&p, random)
		l.Begin(&p)
		l.Record(&p)
		ownBytes += int64(len(p.Entity) + len(p.Answer))
		if left < ledgerRecent {
			r.ids = append(r.ids, string(l.AppendID(nil, &p)))
		}
		if left%200_000 == 0 {
			err = l.Sync(r.ctx)
		}
	}
	return ownBytes, err
}

func ledgerVary(p *split.Prediction, random *rand.Rand) {
	entity := random.Int64N(1e6)
	p.Arm, p.ServedBy = int(entity%2), int(entity%2)
	p.Entity, p.Answer = strconv.AppendInt(append(p.Entity[:0], "user-"...), entity, 10), strconv.AppendInt(p.Answer[:0], random.Int64N(10), 10)
	p.FirstByte = time.Duration(random.Int64N(int64(time.Second)))
	p.FirstToken, p.Latency = p.FirstByte, p.FirstByte+time.Duration(random.Int64N(int64(5*time.Second)))
	p.Usage = split.Usage{Known: true, Input: random.Int64N(4000), Output: random.Int64N(500)}
	p.Cost = (&split.Price{Input: 2, Output: 8}).Cost(p.Usage)
}

func ledgerFolderSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func (r *ledgerRun) reads() error {
	const list = "/splits/chat/predictions"
	for _, read := range []struct {
		work, path string
		times      int
	}{
		{"metrics", "/splits/chat/metrics", 21},
		{"traffic", "/splits/chat/traffic?period=24h", 21},
		{"The newest page", list, 21},
		{"The newest page of a rare split", "/splits/rare/predictions", 21},
		{"A page from twelve hours ago", list + "?to=" + time.Now().Add(-12*time.Hour).UTC().Format(time.RFC3339), 5},
		{"One prediction by id", "/predictions/" + r.ids[0], 21},
		{"Search that finds nothing", list + "?search=nobody", r.rounds},
		{"Sort by latency", list + "?sort=-latency", r.rounds},
		{"Sort by variant", list + "?sort=variant", r.rounds},
	} {
		var millis []float64
		for range read.times {
			start := time.Now()
			if err := r.call(http.MethodGet, r.gateway.admin+"/api/v1"+read.path, nil, nil); err != nil {
				return err
			}
			millis = append(millis, time.Since(start).Seconds()*1000)
		}
		r.report(read.work, "%s ms", figure(median(millis)))
	}
	_, memory := usageOf(r.gateway.process)
	r.report("Resident memory after these", "%d MB", memory/1e6)
	return nil
}

// ledgerLines counts the lines written to it.
type ledgerLines int

func (n *ledgerLines) Write(p []byte) (int, error) {
	*n += ledgerLines(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

func (r *ledgerRun) export() error {
	for _, format := range []string{"jsonl", "csv"} {
		start := time.Now()
		request, _ := http.NewRequestWithContext(r.ctx, http.MethodGet, r.gateway.admin+"/api/v1/splits/chat/predictions/export?period=30m&format="+format, http.NoBody)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		var lines ledgerLines
		_, err = io.Copy(&lines, response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || lines < 1000 {
			return errors.Join(err, fmt.Errorf("the export has %d lines", lines))
		}
		r.report("Export as "+format, "%s rows/s", figure(float64(lines)/time.Since(start).Seconds()))
	}
	return nil
}
