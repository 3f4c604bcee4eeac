package split

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// MaxNameLength is the longest name of a split, variant, backend or template.
const MaxNameLength = 100

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]*$`)

// CheckName refuses a name that could not stand as it is in a header or a URL.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("a name is needed")
	case len(name) > MaxNameLength:
		return fmt.Errorf("a name has at most %d characters", MaxNameLength)
	case !namePattern.MatchString(name):
		return fmt.Errorf(`%q cannot be a name: use letters, digits, "_" and, after the first character, "." and "-"`, name)
	}
	return nil
}

// checkOneOf refuses a value that is neither empty nor among the choices.
func checkOneOf[T ~string](value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	known := make([]string, len(choices))
	for i, choice := range choices {
		known[i] = string(choice)
	}
	return fmt.Errorf("unknown value %q: %s", value, Hint(string(value), known))
}

// checkLabel refuses text that is too long or would not stay on one line.
func checkLabel(text string) error {
	const maxLength = 256
	if len(text) > maxLength || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("must be one line of at most %d bytes", maxLength)
	}
	return nil
}

// checkURLPath refuses what is not the path of a URL alone.
func checkURLPath(path string) error {
	switch {
	case path == "":
		return nil
	case path[0] != '/':
		return errors.New(`must be a path that starts with "/", without scheme or host`)
	case strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }):
		return errors.New(`must not hold spaces, "#" or characters beyond ASCII: percent-encode them`)
	case strings.Contains(path, "?"):
		return errors.New("must be a path alone, without a query")
	case strings.Contains(path+"/", "/../") || strings.Contains(path+"/", "/./"):
		return errors.New(`must not hold "." or ".." segments`)
	}
	return nil
}

// validateHeaders quotes neither values nor malformed names: both may hold a key.
func validateHeaders(headers map[string]string) Problems {
	var ps Problems
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch lower := strings.ToLower(name); {
		case !httpguts.ValidHeaderFieldName(name):
			ps.Check(errors.New("a header name may not hold spaces or colons: write NAME: VALUE"))
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			ps.Addf(name, "a header value may not hold line breaks or control characters")
		case seen[lower]:
			ps.Addf(name, "is given twice: header names are compared without case")
		default:
			seen[lower] = true
		}
	}
	return ps
}
