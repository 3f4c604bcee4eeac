//go:build linux

// Command rig is the benchmark's backend and its paced load. They share one
// core with wrk and would cap the rate of a fast proxy, so each is a single
// epoll loop that knows just enough HTTP.
package main

import (
	"fmt"
	"os"
)

func main() {
	commands := map[string]func([]string){"backend": serveBackend, "load": sendLoad}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		check(fmt.Errorf("usage: %s backend|load [flags] ADDRESS", os.Args[0]))
	}
	commands[os.Args[1]](os.Args[2:])
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
