package config

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadAll reads a file's worth of bytes, refusing more than a definition could need.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxFileSize>>20)
	}
	return data, err
}

// ReadFile is [ReadAll] for the file at path.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := ReadAll(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// notTextError is the number of a line that is not text.
type notTextError int

const notText = "is not UTF-8 text: remove control characters, and save the file as UTF-8"

func (line notTextError) Error() string { return fmt.Sprintf("line %d %s", int(line), notText) }

// Text returns a file's content without a byte order mark, and with plain line ends.
func Text(data []byte) (string, error) {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // replaces what it cannot decode
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' }) {
			return "", notTextError(i + 1)
		}
	}
	return text, nil
}
