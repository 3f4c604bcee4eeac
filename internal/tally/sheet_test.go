package tally

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type sheetCell struct {
	row   string
	index int
}

// cellsOf is the model of a sheet: its sums that are not 0.
func cellsOf(s *Sheet) map[sheetCell]float64 {
	cells := map[sheetCell]float64{}
	for name, r := range s.rows {
		for i, v := range r.All() {
			cells[sheetCell{name, i}] = v
		}
	}
	return cells
}

func drawSheet(t *rapid.T, values *rapid.Generator[float64]) *Sheet {
	s := &Sheet{}
	for range rapid.IntRange(0, 30).Draw(t, "cells") {
		s.row(rapid.SampledFrom([]string{"", "a", "ab", "a\x00é", "b"}).Draw(t, "row")).
			Add(rapid.IntRange(-200, 1000).Draw(t, "index"), values.Draw(t, "value"))
	}
	return s
}

func storedForm(s *Sheet) []byte {
	data, _ := s.MarshalBinary()
	return data
}

func TestSheetsAddCellByCellInAnyOrder(t *testing.T) {
	t.Parallel()
	eighths := rapid.Map(rapid.IntRange(-99, 99), func(n int) float64 { return float64(n) / 8 })
	rapid.Check(t, func(t *rapid.T) {
		parts := []*Sheet{drawSheet(t, eighths), drawSheet(t, eighths), drawSheet(t, eighths)}
		first, want := cellsOf(parts[0]), map[sheetCell]float64{}
		var forward, backward Sheet
		for i, part := range parts {
			forward.Add(part)
			backward.Add(parts[len(parts)-1-i])
			for at, v := range cellsOf(part) {
				want[at] += v
			}
		}
		maps.DeleteFunc(want, func(_ sheetCell, v float64) bool { return v == 0 })
		if got := cellsOf(&forward); !maps.Equal(got, want) || forward.Empty() != (len(want) == 0) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if !bytes.Equal(storedForm(&forward), storedForm(&backward)) {
			t.Fatal("the order changed the stored form")
		}
		if !maps.Equal(cellsOf(parts[0]), first) {
			t.Fatal("adding changed a part")
		}
	})
}

func TestSheetSurvivesStorage(t *testing.T) {
	t.Parallel()
	values := rapid.OneOf(rapid.Float64Range(-1e300, 1e300), rapid.SampledFrom([]float64{1, -1, 1 << 53, -(1 << 53), 1 << 62, math.Inf(1)}))
	rapid.Check(t, func(t *rapid.T) {
		s, read := drawSheet(t, values), &Sheet{}
		if err := read.UnmarshalBinary(storedForm(s)); err != nil || !maps.Equal(cellsOf(read), cellsOf(s)) {
			t.Fatalf("read %v (%v), want %v", cellsOf(read), err, cellsOf(s))
		}
	})
}

func TestStoredFormIsFrozen(t *testing.T) {
	t.Parallel()
	s := &Sheet{}
	s.row("ab").Add(-1, 3)
	s.row("ab").Add(3, 0.5)
	s.row("ac").Add(0, -1)
	const want = "\x01" + "\x00\x02ab\x01\x05" + "\x19\x0c\x02\x00\x00\x00\x00\x00\x00\xe0\x3f" + "\x01\x01c\x00\x01\x05"
	if got := storedForm(s); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := s.UnmarshalBinary([]byte("\x02")); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
	if err := s.UnmarshalBinary([]byte(want[:12])); err == nil || string(storedForm(s)) != want {
		t.Errorf("a cut sheet gave %v, and left %q", err, storedForm(s))
	}
}

func FuzzSheet(f *testing.F) {
	s := &Sheet{}
	s.row("latency").Add(-7, 2)
	s.row("later").Add(900, 0.25)
	f.Add(storedForm(s))
	f.Add([]byte("\x01\x00\x00\x00\xff\xff\xff\xff\x0f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Sheet
		if first.UnmarshalBinary(data) != nil {
			return
		}
		stored := storedForm(&first)
		if err := second.UnmarshalBinary(stored); err != nil || !bytes.Equal(storedForm(&second), stored) {
			t.Fatalf("%q was stored as %q, which reads differently (%v)", data, stored, err)
		}
	})
}

func TestBinIsTheLogarithm(t *testing.T) {
	t.Parallel()
	for ns := float64(minDuration); ns < float64(maxDuration); ns *= 1.0007 {
		d := time.Duration(ns)
		if want := int(math.Floor(math.Log(float64(d)/1e6) / math.Log(1.05))); Bin(d) != want {
			t.Fatalf("Bin(%v) = %d, want %d", d, Bin(d), want)
		}
	}
	if Bin(-1) != Bin(minDuration) || Bin(math.MaxInt64) != Bin(maxDuration) {
		t.Error("durations out of range are not in the outermost bins")
	}
}

func TestQuantileIsWithinABin(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		durations := rapid.SliceOfN(rapid.Int64Range(1e3, 1e12), 1, 50).Draw(t, "durations")
		q := rapid.Float64Range(0.01, 1).Draw(t, "q")
		var histogram Row
		for _, d := range durations {
			histogram.Add(Bin(time.Duration(d)), 1)
		}
		slices.Sort(durations)
		want := float64(durations[int(math.Ceil(q*float64(len(durations))))-1]) / 1e6
		if got := histogram.Quantile(q); got < want/1.0501 || got > want*1.0501 {
			t.Fatalf("got %g ms, want %g", got, want)
		}
	})
}

func TestExpiredRangeHoldsExactlyTheExpiredKeys(t *testing.T) {
	t.Parallel()
	now := time.Unix(1_900_000_000, 0)
	from, to := Expired(now)
	for key, want := range map[Key]bool{
		expiring("x", now.Add(-time.Second)): true, expiring("x", time.Unix(5, 0)): true,
		expiring("x", now.Add(time.Second)): false, TotalsKey("s"): false,
	} {
		at, ok := key.Expires()
		if inRange := from <= key && key < to; inRange != want || (ok && at.Before(now)) != want {
			t.Errorf("%s: in the range %t, expires %v; want expired %t", key, inRange, at, want)
		}
	}
}
