package split

import "strings"

// Problem is one mistake in a definition.
type Problem struct {
	// Path leads to the field by JSON names and list indexes: "variants", "1", "backend".
	Path    []string
	Message string
}

// Problems is every mistake found in a definition.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = strings.Join(p.Path, ".") + ": " + p.Message
	}
	return strings.Join(lines, "\n")
}
