package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

var (
	modelLine    = regexp.MustCompile(`model name\s*: (.*)`)
	parentLine   = regexp.MustCompile(`PPid:\s*(\d+)`)
	peakLine     = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	residentLine = regexp.MustCompile(`VmRSS:\s*(\d+) kB`)
)

// procField returns what pattern captures in a file of /proc, or "".
func procField(path string, pattern *regexp.Regexp) string {
	text, _ := os.ReadFile(path)
	if match := pattern.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func processor() string { return procField("/proc/cpuinfo", modelLine) }

// family lists the process and its children, such as nginx's workers. It looks
// once, because looking takes long enough to disturb a measurement.
func (p *process) family() []int {
	if p.pids != nil {
		return p.pids
	}
	pids := []int{p.cmd.Process.Pid}
	statuses, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is valid
	for _, status := range statuses {
		if procField(status, parentLine) == strconv.Itoa(pids[0]) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(status)))
			pids = append(pids, pid)
		}
	}
	p.pids = pids
	return pids
}

// usageOf returns the CPU time that the processes and their children have used,
// in the kernel too, and their resident bytes. A parent's are left out, since
// its workers share them.
func usageOf(processes ...*process) (cpu time.Duration, memory int64) {
	for _, p := range processes {
		family := p.family()
		for i, pid := range family {
			// The id of a process's CPU clock, as clock_getcpuclockid makes it.
			var spent unix.Timespec
			if unix.ClockGettime(int32(^pid<<3|2), &spent) == nil {
				cpu += time.Duration(spent.Nano())
			}
			if i > 0 || len(family) == 1 {
				kb, _ := strconv.ParseInt(procField(fmt.Sprintf("/proc/%d/status", pid), residentLine), 10, 64)
				memory += kb << 10
			}
		}
	}
	return cpu, memory
}

// peakMegabytes is the most that the process has ever had resident.
func (p *process) peakMegabytes() (float64, error) {
	kb, err := strconv.ParseFloat(procField(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), peakLine), 64)
	return kb * 1024 / 1e6, err
}

// awaitIdle waits, for a minute at most, until the process uses under a tenth of a core. It returns its CPU time so far.
func (p *process) awaitIdle() time.Duration {
	const step = 500 * time.Millisecond
	spent, _ := usageOf(p)
	for range time.Minute / step {
		time.Sleep(step)
		before := spent
		if spent, _ = usageOf(p); spent-before < step/10 {
			break
		}
	}
	return spent
}
