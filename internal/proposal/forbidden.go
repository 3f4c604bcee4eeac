package proposal

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	maxValue = 256 << 10
	maxDepth = 32
)

var alwaysForbidden = []string{"safety_gate", "corrigibility", "evidence_retention", "cost_limit", "rate_limit", "security", "auth"}

// squash keeps a name's letters and digits, in lower case and without accents,
// so that no other spelling of it differs.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKD.String(name))
}

// Check refuses an idea that is empty or touches something forbidden, by the
// built-in list or by also.
func (i *Idea) Check(also []string) split.Problems {
	var ps split.Problems
	forbidden := slices.Concat(alwaysForbidden, also)
	name := squash(i.Param)
	if name == "" || strings.ContainsFunc(i.Param, unicode.IsControl) {
		ps.Addf("param", "must be a name on one line")
	} else if term := touches(name, forbidden); term != "" {
		ps.Addf("param", "%q is forbidden: no proposal may touch %s", i.Param, term)
		return ps
	}
	if strings.TrimSpace(i.Hypothesis) == "" {
		ps.Addf("hypothesis", "say what you expect")
	}
	for n, value := range i.Values() {
		if len(value) > maxValue {
			ps.Addf(Arms[n], "is over %d KiB", maxValue>>10)
		} else if why := checkKeys(gjson.ParseBytes(value), name, 0, forbidden); why != "" {
			ps.Addf(Arms[n], "%s", why)
		}
	}
	return ps
}

func touches(squashed string, forbidden []string) string {
	for _, term := range forbidden {
		if core := squash(term); core != "" && strings.Contains(squashed, core) {
			return term
		}
	}
	return ""
}

// pathMemory is how much of the path above a key is joined to it: more than any term's length.
const pathMemory = 256

// checkKeys joins each key to the path above it, so that {"rate": {"limit": 1}}
// is seen for what it is. Strings are prose, and not looked into.
func checkKeys(value gjson.Result, path string, depth int, forbidden []string) (why string) {
	if value.Type != gjson.JSON {
		return ""
	}
	if depth == maxDepth {
		return "is nested too deeply"
	}
	value.ForEach(func(key, inner gjson.Result) bool {
		below := path[max(0, len(path)-pathMemory):] + squash(key.Str)
		if term := touches(below, forbidden); term != "" {
			why = "its key " + key.Raw + " is forbidden: no proposal may touch " + term
		} else {
			why = checkKeys(inner, below, depth+1, forbidden)
		}
		return why == ""
	})
	return why
}
