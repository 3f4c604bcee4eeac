package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"
)

func init() { register("demo", "the demo", timeDemo) }

// demoEnding is how a story should end, and the line that tells it.
type demoEnding struct {
	what string
	line *regexp.Regexp
}

var demoEndings = []demoEnding{
	{"A failing canary is rolled back", regexp.MustCompile(`(?i)fraud-score .*rolled back`)},
	{"A healthy canary is promoted", regexp.MustCompile(`(?i)search-ranker .*promoted`)},
	{"The live judge rolls back a wrong model", regexp.MustCompile(`(?i)order-assistant .*rolled back.*reward`)},
	{"The bandit finds the best recommender", regexp.MustCompile(`bandit now gives two-tower`)},
	{"The experiment finds the better prompt", regexp.MustCompile(`concise beats current on reward`)},
	{"Its saving is told", regexp.MustCompile(`concise prompt costs`)},
	{"The comparison finishes", regexp.MustCompile(`comparison.* concise is better`)},
	{"The shadow is reported", regexp.MustCompile(`shadow embeddings has had`)},
}

// timeDemo fails when a story has not ended as it should within the minute that the demo promises.
func timeDemo(b *bench) error {
	binary, err := b.gatewayBinary()
	if err != nil {
		return err
	}
	seconds, err := b.watchDemo(binary)
	t := table{
		title: "Time until each story ends", header: []string{"Story", "Seconds"},
		method: "One run of `gateway demo` on two cores, from its start to the line that tells the ending.",
	}
	for i := range seconds {
		t.lines = append(t.lines, []string{demoEndings[i].what, figure(seconds[i])})
	}
	t.print()
	return err
}

func (b *bench) watchDemo(binary string) (seconds []float64, err error) {
	minute := *b
	var stop context.CancelFunc
	minute.ctx, stop = context.WithTimeout(b.ctx, time.Minute)
	defer stop()
	cmd := minute.pinned(bothCores, binary, "demo", "--listen", freeAddr(), "--admin-listen", freeAddr())
	cmd.Env, cmd.Stderr = b.gatewayEnv(nil), os.Stderr
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	began, said := time.Now(), ""
	seconds = make([]float64, len(demoEndings))
	for lines := bufio.NewScanner(out); lines.Scan(); {
		said += lines.Text() + "\n"
		for i, ending := range demoEndings {
			if seconds[i] == 0 && ending.line.MatchString(lines.Text()) {
				seconds[i] = time.Since(began).Seconds()
			}
		}
		if !slices.Contains(seconds, 0) {
			stop()
		}
	}
	_ = cmd.Wait() // it reports the stop
	if i := slices.Index(seconds, 0); i >= 0 {
		return nil, fmt.Errorf("not within a minute: %s. The demo said:\n%s", demoEndings[i].what, said)
	}
	return seconds, nil
}
