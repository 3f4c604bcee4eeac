package judge

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/turnout-gateway/turnout/internal/stats"
)

//go:embed report.html
var reportSource string

var reportPage = template.Must(template.New("report").Funcs(template.FuncMap{
	"figure": func(format string, x *float64) string {
		if x == nil {
			return "–"
		}
		return fmt.Sprintf(format, *x)
	},
	"percent": func(x *float64) float64 { return math.Round(100 * *cmp.Or(x, new(0.0))) },
	"kind":    (*TurnResult).kind,
}).Parse(reportSource))

// report is a comparison laid out for its page.
type report struct {
	*Comparison
	Headline string
	Scale    *scale
	Turns    []*TurnResult // the variant's worst first
}

// scale places the interval on an axis, in percent of its width.
type scale struct {
	Delta, Low, High, TieFrom, TieExtent float64
}

// WriteHTML writes a page that needs no other file and runs no script.
func (c *Comparison) WriteHTML(w io.Writer) error {
	page := report{Comparison: c, Headline: c.headline()}
	for i := range c.TurnResults {
		page.Turns = append(page.Turns, &c.TurnResults[i])
	}
	last := new(2.0) // pairs left out
	slices.SortStableFunc(page.Turns, func(a, b *TurnResult) int { return cmp.Compare(*cmp.Or(a.Delta, last), *cmp.Or(b.Delta, last)) })
	if len(c.Interval) == 2 && c.Delta != nil {
		reach := 1.25 * max(-c.Interval[0], c.Interval[1], 2*stats.TieMargin)
		at := func(delta float64) float64 { return 50 + 50*delta/reach }
		page.Scale = &scale{at(*c.Delta), at(c.Interval[0]), at(c.Interval[1]), at(-stats.TieMargin), 100 * stats.TieMargin / reach}
	}
	return reportPage.Execute(w, page)
}

func (c *Comparison) headline() string {
	switch {
	case c.Winner == nil:
		return "Nothing was scored"
	case c.Verdict == stats.Supported:
		return *c.Winner + " is better"
	case c.Verdict == stats.Equivalent:
		return "The two are equivalent"
	case c.tied():
		return "A tie, so far"
	}
	return *c.Winner + " leads, so far"
}

func (t *TurnResult) kind() string {
	switch {
	case t.Delta == nil:
		return "failed"
	case *t.Delta > 0:
		return "win"
	case *t.Delta < 0:
		return "loss"
	}
	return "tie"
}
