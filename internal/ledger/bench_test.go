package ledger

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPrediction is the whole life of a prediction, from Begin to its page
// in the embedded store, with as many in each flush as 60,000 a second give.
func BenchmarkPrediction(b *testing.B) {
	for _, splits := range []int{1, 1000} {
		b.Run(fmt.Sprint(splits, "splits"), func(b *testing.B) {
			l := openLedger(b, openStore(b), Options{Interval: time.Hour})
			var plans []*split.Plan
			for i := range splits {
				plans = append(plans, planOf(fmt.Sprintf("%016x", i)))
			}
			p, id, start := plain(nil), make([]byte, 0, 64), processCPU()
			p.FirstByte, p.ByEntity, p.Usage = time.Millisecond, true, split.Usage{Known: true, Input: 250, Output: 40}
			for i := range b.N {
				p.Time, p.Plan, p.Latency = p.Time.Add(16*time.Microsecond), plans[i%splits], time.Duration(1000+i%700)*time.Microsecond
				p.Entity = strconv.AppendInt(append(p.Entity[:0], "user-"...), int64(i%10_000), 10)
				l.Begin(p)
				id = l.AppendID(id[:0], p)
				l.Record(p)
				if flushes := i / 12_000; i%12_000 == 0 {
					check(b, l.flusher.flush(b.Context()))
					l.folder.commitDue = time.Now().Add(time.Hour)
					must(l.folder.round(b.Context(), splits == 1 || flushes%int(maxRest/DefaultInterval) == 0))
				}
			}
			check(b, l.Sync(b.Context()))
			b.ReportMetric(float64(processCPU()-start)/float64(b.N), "cpu-ns/op")
		})
	}
}
