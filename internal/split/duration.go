package split

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a time span written with its unit, such as "30s", "10m" or "7d".
type Duration time.Duration

// Or returns d, or fallback when d is not set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// String leaves out trailing zero units: "10m", not "10m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	written := strings.ReplaceAll(string(text), " ", "")
	if count, ok := strings.CutSuffix(written, "M"); ok && strings.Trim(count, "0123456789.") == "" {
		return fmt.Errorf("%q could mean minutes or months: write %sm, or give days, as in 90d", text, count)
	}
	written = strings.ToLower(written)
	if days, ok := strings.CutSuffix(written, "d"); ok {
		if n, err := strconv.ParseFloat(days, 64); err == nil {
			written = strconv.FormatFloat(n*24, 'f', -1, 64) + "h"
		}
	}
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration: give a unit, as in 500ms, 30s, 10m, 2h or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}
