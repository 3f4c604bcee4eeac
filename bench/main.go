// Command bench measures the gateway and prints Markdown tables:
//
//	go run ./bench [flags] [suite...]
//
// Without a suite it runs them all, in about 20 minutes. Suites that start
// servers need Linux, two cores and wrk. Progress and failures go to standard error.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// suite is a group of measurements that prints its own tables.
type suite struct {
	// about is the heading above its tables.
	about string
	run   func(*bench) error
}

var suites = map[string]suite{}

// register adds a suite. Each suite's file calls it from init.
func register(name, about string, run func(*bench) error) { suites[name] = suite{about, run} }

// readingOrder lists the suites that come first. The simulations follow them.
var readingOrder = []string{"headline", "shapes", "features", "store", "splits", "evidence", "compare", "dashboard", "demo", "parts"}

func suiteNames() []string {
	place := func(name string) uint { return uint(slices.Index(readingOrder, name)) } // the unlisted wrap around to the end
	return slices.SortedFunc(maps.Keys(suites), func(a, b string) int { return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a, b)) })
}

// options are the command's flags.
type options struct {
	rows, peers []string
	duration    time.Duration
	rounds      int
	gateway     string
	env         []string
}

// bench is what a suite works with.
type bench struct {
	options
	ctx context.Context
	// dir is a scratch folder, removed at the end.
	dir     string
	built   map[string]string
	running []*process
}

func main() {
	var o options
	pflag.StringSliceVar(&o.rows, "rows", nil, "run only these rows, named as in the tables")
	pflag.StringSliceVar(&o.peers, "peers", nil, "run only these proxies, such as gateway,nginx")
	pflag.DurationVar(&o.duration, "duration", 0, "length of one measurement (default: the row's own)")
	pflag.IntVar(&o.rounds, "rounds", 5, "measurements to take the median of")
	pflag.StringVar(&o.gateway, "gateway", "", "a gateway binary to use instead of building one")
	pflag.StringArrayVar(&o.env, "env", nil, "NAME=VALUE for the gateway's environment; may be repeated")
	pflag.Usage = usage
	pflag.Parse()
	if err := runSuites(o, pflag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprint(os.Stderr, "Usage: go run ./bench [flags] [suite...]\n\nSuites:\n")
	for _, name := range suiteNames() {
		fmt.Fprintf(os.Stderr, "  %-12s %s\n", name, suites[name].about)
	}
	fmt.Fprint(os.Stderr, "\nFlags:\n", pflag.CommandLine.FlagUsages())
}

func runSuites(o options, names []string) error {
	if len(names) == 0 {
		names = suiteNames()
	}
	for _, name := range names {
		if _, ok := suites[name]; !ok {
			return fmt.Errorf("there is no suite %q: --help lists them", name)
		}
	}
	if o.rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	dir, err := os.MkdirTemp("", "turnout-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	b := &bench{options: o, ctx: ctx, dir: dir, built: map[string]string{}}
	fmt.Printf("Machine: %s, %d cores, %s/%s, %s. Peers: %s.\n",
		processor(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), b.peerVersions())
	var failures []error
	for _, name := range names {
		began, about := time.Now(), suites[name].about
		fmt.Printf("\n## %s%s\n\n`go run ./bench %s`\n", strings.ToUpper(about[:1]), about[1:], name)
		if err := suites[name].run(b); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
		progress("%s took %s", name, time.Since(began).Round(time.Second))
		b.stopAll()
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	return errors.Join(failures...)
}

// wants reports whether --rows lets a row run.
func (b *bench) wants(row string) bool { return len(b.rows) == 0 || slices.Contains(b.rows, row) }

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...) }
