package proxy

import (
	"bytes"
	"errors"

	"github.com/valyala/fasthttp"
)

// maxDecoding is how many bodies are decompressed at once. Each may reach
// MaxBody before it can be counted against MaxHeld, so the others wait.
const maxDecoding = 4

// decodedBody returns the body without its Content-Encoding. One that cannot be
// decoded stays as it is, and passes untouched unless a variant must change it.
func (x *exchange) decodedBody() []byte {
	if x.text != nil {
		return x.text
	}
	x.text = x.body
	encoding := x.in.Header("Content-Encoding")
	if len(x.body) == 0 || len(encoding) == 0 {
		return x.text
	}
	x.decoding <- struct{}{}
	defer func() { <-x.decoding }()
	limit := x.table.MaxBody
	var request fasthttp.Request
	request.Header.SetContentEncodingBytes(bytes.ToLower(encoding))
	request.SetBodyRaw(x.body)
	decoded, err := request.BodyUncompressedWithLimit(int(limit))
	switch {
	case errors.Is(err, fasthttp.ErrBodyTooLarge):
		x.undecoded = bodyTooLarge(limit)
	case err == nil:
		if decoded, x.undecoded = x.holdCopy(decoded); x.undecoded == nil {
			x.text = decoded
		}
	}
	return x.text
}
