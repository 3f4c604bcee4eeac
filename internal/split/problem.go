package split

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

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

// Addf notes a mistake in a field.
func (ps *Problems) Addf(field, format string, args ...any) {
	*ps = append(*ps, Problem{Path: []string{field}, Message: fmt.Sprintf(format, args...)})
}

// Check notes err, if there is one, as a mistake at path.
func (ps *Problems) Check(err error, path ...string) {
	if err != nil {
		*ps = append(*ps, Problem{Path: path, Message: err.Error()})
	}
}

// Nest notes the mistakes of the part at path.
func (ps *Problems) Nest(part Problems, path ...string) {
	for _, p := range part {
		p.Path = slices.Concat(path, p.Path)
		*ps = append(*ps, p)
	}
}

// Nearest returns the known word that word is most likely a misspelling of, or "".
func Nearest(word string, known []string) string {
	if len(word) > MaxNameLength {
		return ""
	}
	word = strings.ToLower(word)
	nearest, least := "", max(2, len(word)/3)+1
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(word, lower)
		if min(len(word), len(lower)) > 2 && (strings.Contains(lower, word) || strings.Contains(word, lower)) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(lower) {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// Hint says what to write instead of an unknown word: the nearest known one, else the choices.
func Hint(word string, known []string) string {
	const maxChoices = 25
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	switch {
	case len(known) == 0:
		return "none is declared"
	case len(known) > maxChoices:
		return "choose from " + strings.Join(known[:maxChoices], ", ") + " and others"
	}
	return "choose from " + strings.Join(known, ", ")
}
