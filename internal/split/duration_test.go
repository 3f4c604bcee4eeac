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
