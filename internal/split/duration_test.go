package split

import "testing"

func FuzzDuration(f *testing.F) {
	f.Add("1.5 D")
	f.Add("1h0m10s")
	f.Fuzz(func(t *testing.T, text string) {
		var d, again Duration
		if d.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(d.String())); err != nil || again != d || d < 0 {
			t.Errorf("%q is stored as %s, which reads as %s: %v", text, d, again, err)
		}
	})
}

func TestCapitalUnitsAreReadUnlessTheyCouldMeanMonths(t *testing.T) {
	for text, want := range map[string]string{"3M": "", "1.5 M": "", "3m": "3m", "500MS": "500ms", "1H30M": "1h30m", "2D": "48h"} {
		var d Duration
		if err := d.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && d.String() != want {
			t.Errorf("%s reads as %v, %v; want %q", text, d, err, want)
		}
	}
}
