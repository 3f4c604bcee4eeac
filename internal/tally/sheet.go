// Package tally holds the sums and histograms that every decision reads. They
// merge by addition, so replicas count apart and the store adds them up.
//
// A [Book] turns predictions and feedback into deltas. A [Sheet] is the stored
// form of every kind of counter, and typed views read it. Nothing here does I/O.
package tally

import "iter"

// Sheet is named rows of sums. The zero value is empty and ready for use.
type Sheet struct {
	rows map[string]*Row
}

// Add adds every sum of o to s. The two share no memory afterwards.
func (s *Sheet) Add(o *Sheet) { s.addScaled(o, 1) }

func (s *Sheet) addScaled(o *Sheet, factor float64) {
	for name, r := range o.rows {
		s.row(name).addScaled(r, factor)
	}
}

// Empty reports whether every sum is 0.
func (s *Sheet) Empty() bool {
	for _, r := range s.rows {
		if _, cells := r.trimmed(); len(cells) > 0 {
			return false
		}
	}
	return true
}

// row returns the named row for writing. The pointer stays valid.
func (s *Sheet) row(name string) *Row {
	r := s.rows[name]
	if r == nil {
		if s.rows == nil {
			s.rows = map[string]*Row{}
		}
		r = &Row{}
		s.rows[name] = r
	}
	return r
}

// read returns the named row, or an empty one, and leaves s unchanged.
func (s *Sheet) read(name string) *Row {
	if r := s.rows[name]; r != nil {
		return r
	}
	return &Row{}
}

// Row is sums by index. It holds only the span that was written, so an index
// may be negative, and everything outside reads as 0. The zero value is empty.
type Row struct {
	from  int
	cells []float64
}

// At returns the sum at index i.
func (r *Row) At(i int) float64 {
	if j := uint(i - r.from); j < uint(len(r.cells)) {
		return r.cells[j]
	}
	return 0
}

// All yields the sums that are not 0, by rising index.
func (r *Row) All() iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		for j, v := range r.cells {
			if v != 0 && !yield(r.from+j, v) {
				return
			}
		}
	}
}

// Sum adds up the whole row.
func (r *Row) Sum() float64 {
	sum := 0.0
	for _, v := range r.cells {
		sum += v
	}
	return sum
}

// Add adds v at index i.
func (r *Row) Add(i int, v float64) {
	if j := uint(i - r.from); j < uint(len(r.cells)) {
		r.cells[j] += v
		return
	}
	r.span(i, 1)[0] += v
}

// Merge adds every sum of o to r.
func (r *Row) Merge(o *Row) { r.addScaled(o, 1) }

func (r *Row) addScaled(o *Row, factor float64) {
	from, cells := o.trimmed()
	if len(cells) == 0 {
		return
	}
	into := r.span(from, len(cells))
	for j, v := range cells {
		into[j] += factor * v
	}
}

// span returns the n cells from index i for writing, valid until the row next grows.
func (r *Row) span(i, n int) []float64 {
	if len(r.cells) == 0 {
		r.from, r.cells = i, make([]float64, n)
	} else if i < r.from || i+n > r.from+len(r.cells) {
		r.grow(i, i+n)
	}
	return r.cells[i-r.from:][:n]
}

// grow leaves room on the side that overflowed, so that a widening histogram is rarely copied.
func (r *Row) grow(low, high int) {
	const room = 16
	from, to := r.from, r.from+len(r.cells)
	if low < from {
		from = low - room
	}
	if high > to {
		to = high + room
	}
	cells := make([]float64, to-from)
	copy(cells[r.from-from:], r.cells)
	r.from, r.cells = from, cells
}

// trimmed returns the row without the zeros at its ends.
func (r *Row) trimmed() (from int, cells []float64) {
	from, cells = r.from, r.cells
	for len(cells) > 0 && cells[0] == 0 {
		from, cells = from+1, cells[1:]
	}
	for len(cells) > 0 && cells[len(cells)-1] == 0 {
		cells = cells[:len(cells)-1]
	}
	return from, cells
}

// copyTo fills into with the sums from index i on.
func (r *Row) copyTo(into []float64, i int) {
	clear(into)
	if low, high := max(i, r.from), min(i+len(into), r.from+len(r.cells)); low < high {
		copy(into[low-i:], r.cells[low-r.from:high-r.from])
	}
}
