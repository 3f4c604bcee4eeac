package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Mistake is one thing wrong with a configuration.
type Mistake struct {
	// Origin is the file's name, or the flag or variable that gave the value.
	Origin string `json:"origin"`
	Line   int    `json:"line,omitempty"`
	// Key leads to the value, as in "splits[0].variants[1].backend".
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
}

func (m Mistake) String() string {
	text := m.Origin
	if m.Line > 0 {
		text += ":" + strconv.Itoa(m.Line)
	}
	if m.Key != "" {
		text += ": " + m.Key
	}
	return text + ": " + m.Message
}

// Mistakes is everything wrong with a configuration, in the order of its lines.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	const maxShown = 100
	var lines []string
	for _, m := range ms[:min(len(ms), maxShown)] {
		lines = append(lines, m.String())
	}
	if len(ms) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(ms)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// report gathers mistakes, and knows where each value came from.
type report struct {
	name     string
	mistakes Mistakes
	lines    map[string]int    // by path
	settings map[string]string // the flag or variable that overrode a path
	// unread paths have a mistake already, so their values are not checked again.
	// Their ancestors are damaged: checks across their parts would mislead.
	unread, damaged map[string]bool
	hidden          map[string]string // variables' values, with what to show instead
}

func newReport(name string) *report {
	return &report{
		name: name, lines: map[string]int{}, settings: map[string]string{},
		unread: map[string]bool{}, damaged: map[string]bool{}, hidden: map[string]string{},
	}
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

func (r *report) locate(path []string, n *yaml.Node) { r.lines[pathKey(path)] = n.Line }

func (r *report) given(path ...string) bool { return r.lines[pathKey(path)] > 0 }

// line returns the line of path, or else of the nearest thing that holds it.
func (r *report) line(path []string) int {
	for n := len(path); n >= 0; n-- {
		if line, ok := r.lines[pathKey(path[:n])]; ok {
			return line
		}
	}
	return 1
}

func (r *report) add(line int, path []string, message string) {
	m := Mistake{Origin: r.name, Line: line, Key: spellPath(path), Message: message}
	if setting, ok := r.settings[pathKey(path)]; ok {
		m = Mistake{Origin: setting, Message: message}
	}
	r.mistakes = append(r.mistakes, m)
}

// reject notes a value that could not be read.
func (r *report) reject(path []string, message string) {
	r.add(r.line(path), path, message)
	r.unread[pathKey(path)] = true
	r.damage(path)
}

func (r *report) rejectIf(path []string, err error) {
	if err != nil {
		r.reject(path, err.Error())
	}
}

// damage notes that a part of path, and so of all that holds it, is lost.
func (r *report) damage(path []string) {
	for n := range len(path) + 1 {
		r.damaged[pathKey(path[:n])] = true
	}
}

// incomplete reports whether the value at path could not be read in full.
func (r *report) incomplete(path ...string) bool {
	for n := range path {
		if r.unread[pathKey(path[:n])] {
			return true
		}
	}
	return r.damaged[pathKey(path)]
}

// addProblems notes what validation found, except what follows from an earlier mistake.
func (r *report) addProblems(problems split.Problems) {
	for _, p := range problems {
		if !r.incomplete(p.Path...) {
			r.add(r.line(p.Path), p.Path, p.Message)
		}
	}
}

// hide keeps a variable's value out of every message. Very short values are
// no secrets, and replacing them would garble the words around them.
func (r *report) hide(value, instead string) {
	if value = strings.TrimSpace(value); len(value) >= 6 {
		quoted := strconv.Quote(value)
		r.hidden[value], r.hidden[quoted[1:len(quoted)-1]] = instead, instead
	}
}

func (r *report) err() error {
	if len(r.mistakes) == 0 {
		return nil
	}
	var pairs []string
	for _, value := range longestFirst(r.hidden) {
		pairs = append(pairs, value, r.hidden[value])
	}
	hide := strings.NewReplacer(pairs...)
	for i := range r.mistakes {
		r.mistakes[i].Message = hide.Replace(r.mistakes[i].Message)
	}
	slices.SortStableFunc(r.mistakes, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(r.mistakes)
}

func longestFirst(values map[string]string) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func spellPath(path []string) string {
	var text strings.Builder
	for i, key := range path {
		if strings.ContainsFunc(key, unicode.IsControl) {
			key = strconv.Quote(key)
		}
		if _, err := strconv.Atoi(key); err == nil {
			key = "[" + key + "]"
		} else if i > 0 {
			key = "." + key
		}
		text.WriteString(key)
	}
	return text.String()
}
