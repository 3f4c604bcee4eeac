package control

import (
	"fmt"
	"strings"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Span limits a query to a period.
type Span struct {
	From   string `query:"from" doc:"The earliest time: RFC 3339, or a date, which starts at midnight UTC."`
	To     string `query:"to" doc:"The time to stop before, written likewise."`
	Period string `query:"period" doc:"Instead of from, such as 15m or 7d."`
}

func parseMoment(text string) (time.Time, error) {
	// An unescaped + of a zone arrives as a space.
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, strings.ReplaceAll(text, " ", "+")); err == nil || text == "" {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time: write 2026-05-01 or 2026-05-01T09:30:00Z", text)
}

// bounds returns the zero time for an end that is open.
func (s Span) bounds(now time.Time) (from, to time.Time, err error) {
	var problems split.Problems
	from, err = parseMoment(s.From)
	problems.Check(err, "from")
	to, err = parseMoment(s.To)
	problems.Check(err, "to")
	if !to.IsZero() {
		now = to
	}
	switch {
	case s.Period != "" && s.From != "":
		problems.Addf("period", "give from or period, not both")
	case s.Period != "":
		var period split.Duration
		problems.Check(period.UnmarshalText([]byte(s.Period)), "period")
		from = now.Add(-time.Duration(period))
	case !to.IsZero() && !from.Before(to):
		problems.Addf("from", "must be before to")
	}
	if len(problems) > 0 {
		return from, to, problems
	}
	return from, to, nil
}
