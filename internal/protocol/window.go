package protocol

const (
	// edge is how much of each end of an oversized answer or event is kept.
	// Its type, usage and errors stand there; what lies between is content.
	edge = 16 << 10
	// maxWhole is the most that is kept whole when the content is not needed.
	maxWhole = 4 * edge
	// MaxKept is the largest answer that is kept for validation or judging, in bytes.
	MaxKept = 32 << 20
)

// window gathers an answer or event that arrives in pieces. Past a limit it keeps only both ends.
type window struct {
	buf     []byte
	clipped bool
}

func (w *window) fits(p []byte, limit int) bool { return !w.clipped && len(w.buf)+len(p) <= limit }

func (w *window) add(p []byte, limit int) {
	if w.fits(p, limit) {
		w.buf = append(w.buf, p...)
		return
	}
	w.clipped = true
	if short := edge - len(w.buf); short > 0 {
		w.buf, p = append(w.buf, p[:short]...), p[short:]
	}
	switch {
	case len(p) >= edge:
		w.buf, p = w.buf[:edge], p[len(p)-edge:]
	case len(w.buf)+len(p) > maxWhole:
		w.buf = append(w.buf[:edge], w.buf[len(w.buf)-edge:]...)
	}
	w.buf = append(w.buf, p...)
}

// ends returns the beginning and the end of a clipped window.
func (w *window) ends() (head, tail []byte) { return w.buf[:edge], w.buf[edge:] }

func (w *window) reset() { w.buf, w.clipped = spare(w.buf), false }

// spare empties a buffer for reuse, unless it grew too large to keep around.
func spare(buf []byte) []byte {
	if cap(buf) > 2*maxWhole {
		return nil
	}
	return buf[:0]
}
