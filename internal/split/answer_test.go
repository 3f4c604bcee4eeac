package split

import (
	"encoding/hex"
	"strings"
	"testing"
)

func TestSameAnswer(t *testing.T) {
	// Spellings within a group are the same answer, and no two groups are.
	groups := [][]string{
		{`7`, `7.0`, `"7"`, `" 7.00 "`, `[7]`, `[["7"]]`, `0.7e1`, `70E-1`},
		{`70`, `7e+1`}, {`-7`}, {`"007"`}, {`0`, `-0.0`},
		{`9007199254740993`}, {`9007199254740992`},
		{`true`, `"TRUE"`}, {`"cat"`, `cat`, `"\u0063at\n"`}, {`"Cat"`},
		{`[1,2]`, `[[1], ["2"]]`, `"[1, 2.0]"`, `[[1,2]]`}, {`[2,1]`}, {`"1,2"`}, {`[]`}, {`""`},
		{`{"a":1,"b":[2]}`, `{ "b":2, "a":"1" }`}, {`{"a":2,"b":1}`},
	}
	for i, group := range groups {
		for j, other := range groups {
			for _, a := range group {
				for _, b := range other {
					if got := SameAnswer([]byte(a), []byte(b)); got != (i == j) {
						t.Errorf("SameAnswer(%s, %s) = %v", a, b, got)
					}
					if got := accuracyOf(a, b); (got == 1) != (i == j) {
						t.Errorf("accuracy of %s against %s = %v", a, b, got)
					}
				}
			}
		}
	}
}

func accuracyOf(answer, label string) float64 {
	return Accuracy(AppendDigests(nil, []byte(answer)), AppendDigests(nil, []byte(label)))
}

func TestAccuracyScoresRows(t *testing.T) {
	long := "[" + strings.Repeat("1,", MaxRows)
	for _, c := range []struct {
		answer, label string
		want          float64
	}{
		{`[1,2,3,4]`, `["1",2.0,0,4]`, 0.75},
		{`[1,2,3,4]`, `[1,2]`, 0.5},
		{`[1]`, `[1,2]`, 0.5},
		{long + "1]", long + "1.0]", 1},
		{long + "1]", long + "2]", 0},
	} {
		if got := accuracyOf(c.answer, c.label); got != c.want {
			t.Errorf("%.20s against %.20s: %v, want %v", c.answer, c.label, got, c.want)
		}
	}
}

func TestDigestsAreFrozen(t *testing.T) {
	got := hex.EncodeToString(AppendDigests(nil, []byte(`[7,"cat",{"a":[1,true]}]`)))
	if want := "b750153f3378ecb4112c83b5"; got != want {
		t.Errorf("digests are %s, want %s: stored answers would no longer match their labels", got, want)
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add(`[1.50, {"b": "[2]", "a": -0e3}]`, `"cat"`)
	f.Add(`[[7]]`, `"7e0"`)
	f.Fuzz(func(t *testing.T, a, b string) {
		answer, label := AppendDigests(nil, []byte(a)), AppendDigests(nil, []byte(b))
		accuracy, same := Accuracy(answer, label), SameAnswer([]byte(a), []byte(b))
		if Accuracy(answer, answer) != 1 || accuracy != Accuracy(label, answer) || accuracy > 1 || same && accuracy != 1 {
			t.Errorf("%q and %q have the accuracy %g, and are the same: %t", a, b, accuracy, same)
		}
	})
}
