package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// table is a Markdown table under a heading and a line on how it was measured.
type table struct {
	title, method string
	header        []string
	lines         [][]string
}

func (t table) print() {
	if len(t.lines) == 0 {
		return
	}
	fmt.Printf("\n### %s\n\n", t.title)
	if t.method != "" {
		fmt.Printf("%s\n\n", t.method)
	}
	fmt.Printf("| %s |\n|%s\n", strings.Join(t.header, " | "), strings.Repeat("---|", len(t.header)))
	for _, line := range t.lines {
		fmt.Printf("| %s%s |\n", strings.Join(line, " | "), strings.Repeat(" | ", max(0, len(t.header)-len(line))))
	}
}

// printTable prints a table whose title says all.
func printTable(title string, header []string, lines [][]string) {
	table{title: title, header: header, lines: lines}.print()
}

func times(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// median returns the middle of values, which must not be empty.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// figure writes a measurement with about as many digits as can be trusted.
func figure(value float64) string {
	switch size := max(value, -value); {
	case size >= 100:
		return humanize.Comma(int64(value))
	case size >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}
