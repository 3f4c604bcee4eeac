package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/sticky"
	"github.com/turnout-gateway/turnout/internal/store/sqlite"
)

func init() {
	register("claims", "sticky claims on the embedded store, without the proxy; rows: 1M, 10M", func(b *bench) error {
		var rows [][]string
		for _, millions := range []int{1, 10} {
			if name := fmt.Sprint(millions, "M"); b.wants(name) {
				row, err := claimsRow(filepath.Join(b.dir, "claims-"+name), millions*1e6)
				if err != nil {
					return err
				}
				rows = append(rows, append([]string{name}, row...))
			}
		}
		printTable("Sticky claims, embedded store", []string{
			"entities", "new, µs", "cached, ns", "heap, MB", "bytes on disk each", "open, ms", "from disk, µs",
		}, rows)
		return nil
	})
}

var claimsOdds = &split.Odds{Variants: []string{"current", "concise"}, P: []float64{0.9, 0.1}}

// claimsPatient waits rather than hash, so that every claim is timed until it stands.
var claimsPatient = sticky.Options{Wait: time.Minute}

// claimsTime returns the nanoseconds for each of n requests, which cycle through the entities.
func claimsTime(m *sticky.Memory, clients, n, entities int, want sticky.How) (float64, error) {
	var wrong atomic.Int64
	var all sync.WaitGroup
	start := time.Now()
	for client := range clients {
		all.Go(func() {
			ask := sticky.Ask{
				Now: start, TTL: split.DefaultStickyTTL, Proposed: sticky.Claim{Variant: "current", Odds: claimsOdds},
				Holds: func(string) bool { return true },
			}
			for i := client; i < n; i += clients {
				ask.Entity = strconv.AppendInt(append(ask.Entity[:0], "user-"...), int64(i%entities), 10)
				_, how := m.Resolve(&ask)
				for ; how == sticky.Hashed; _, how = m.Resolve(&ask) { // the store is catching up
					time.Sleep(10 * time.Millisecond)
				}
				if how != want {
					wrong.Add(1)
				}
			}
		})
	}
	all.Wait()
	if wrong.Load() > 0 {
		return 0, fmt.Errorf("%d of %d claims were not settled as expected", wrong.Load(), n)
	}
	return float64(time.Since(start).Nanoseconds()) / float64(n), nil
}

func claimsRow(dir string, entities int) ([]string, error) {
	s, err := sqlite.Open(dir)
	if err != nil {
		return nil, err
	}
	m := sticky.New(s, claimsPatient)
	fresh, freshErr := claimsTime(m, 64, entities, entities, sticky.Won)
	cached, cachedErr := claimsTime(m, 1, 5e6, 10_000, sticky.Remembered)
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	m.Close()
	if err := errors.Join(freshErr, cachedErr, s.Close()); err != nil {
		return nil, err
	}
	file, err := os.Stat(filepath.Join(dir, "claims.db"))
	if err != nil {
		return nil, err
	}

	start := time.Now()
	if s, err = sqlite.Open(dir); err != nil {
		return nil, err
	}
	opened := time.Since(start)
	m = sticky.New(s, claimsPatient)
	stored, err := claimsTime(m, 64, 200_000, entities, sticky.Remembered)
	m.Close()
	return []string{
		figure(fresh / 1e3), figure(cached), figure(float64(heap.HeapAlloc) / 1e6),
		figure(float64(file.Size()) / float64(entities)), figure(opened.Seconds() * 1e3), figure(stored / 1e3),
	}, errors.Join(err, s.Close())
}
