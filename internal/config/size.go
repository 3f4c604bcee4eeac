package config

import (
	"bytes"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes, written as 1048576, "500MB" or "64MiB".
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	if bytes.ContainsRune(text, ',') { // which the library drops, so that 1,5GB would be 15GB
		return fmt.Errorf("%q is not a size: write it with a decimal point and no comma, as in 1.5GB", text)
	}
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size: write it as in 512KiB, 64MiB or 20GB", text)
	}
	*s = Size(n)
	return nil
}
