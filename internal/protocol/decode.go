package protocol

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"
)

const (
	// maxDecoded is how much of a compressed answer is read, in decoded bytes.
	maxDecoded    = 64 << 20
	maxZstdWindow = 8 << 20 // the most that HTTP allows
)

// decoder feeds pieces to a decompressor. Those pull their input, so it runs as
// a coroutine that is suspended whenever it has used up a piece.
type decoder struct {
	input   []byte
	last    bool
	resume  func() (struct{}, bool)
	end     func()
	suspend func(struct{}) bool

	corrupt bool // the data is damaged or cut
	gaveUp  bool // the encoding is unknown or the answer too large
}

// workspace is what a decompression needs that is worth reusing.
type workspace struct {
	in   bufio.Reader
	gzip gzip.Reader
	out  [16 << 10]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (r *Reader) startDecoding(header []byte) {
	switch encoding := string(bytes.ToLower(bytes.TrimSpace(header))); encoding {
	case "identity", "":
	case "gzip", "x-gzip", "deflate", "br", "zstd":
		r.compressed = true
		r.decoder.resume, r.decoder.end = iter.Pull(func(suspend func(struct{}) bool) {
			r.decoder.suspend = suspend
			r.decoder.run(encoding, r.take)
		})
	default:
		r.decoder.gaveUp, r.finished, r.hide = true, true, false
	}
}

func (d *decoder) run(encoding string, take func([]byte)) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.in.Reset(d)
	if _, err := w.in.Peek(1); err != nil {
		return // an empty answer, as to HEAD
	}
	source, err := w.open(encoding)
	if err != nil {
		d.corrupt = true
		return
	}
	defer func() { _ = source.Close() }() // Read has reported any error
	for total := 0; err == nil; {
		var n int
		n, err = source.Read(w.out[:])
		if total += n; total > maxDecoded {
			d.gaveUp = true
			return
		}
		take(w.out[:n])
	}
	d.corrupt = err != io.EOF //nolint:errorlint // readers return io.EOF itself
}

func (w *workspace) open(encoding string) (io.ReadCloser, error) {
	switch encoding {
	case "br":
		return brotli.NewReader(&w.in), nil
	case "zstd":
		z, err := zstd.NewReader(&w.in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	case "deflate": // servers disagree on whether it has zlib's header
		if h, _ := w.in.Peek(2); len(h) == 2 && h[0]&0x0f == 8 && (uint(h[0])<<8|uint(h[1]))%31 == 0 {
			return zlib.NewReader(&w.in)
		}
		return flate.NewReader(&w.in), nil
	}
	return &w.gzip, w.gzip.Reset(&w.in)
}

// Read gives the decompressor the current piece, and waits for the next.
func (d *decoder) Read(p []byte) (int, error) {
	for len(d.input) == 0 {
		if d.last || !d.suspend(struct{}{}) {
			d.last = true
			return 0, io.EOF
		}
	}
	n := copy(p, d.input)
	d.input = d.input[n:]
	return n, nil
}

func (d *decoder) feed(p []byte, last bool) {
	d.input, d.last = p, last
	d.resume()
	d.input = nil
}

// stop ends the coroutine, which finds its input at an end.
func (d *decoder) stop() {
	if d.end != nil {
		d.end()
	}
}

func (d *decoder) reset() {
	if d.end != nil || d.gaveUp {
		d.stop()
		*d = decoder{}
	}
}
