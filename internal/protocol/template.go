package protocol

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// variablesKey is the body's object of template values.
const variablesKey = "variables"

// placeholder matches a doubled brace or a {name}. Any other brace is text, so
// that a prompt can show JSON.
var placeholder = regexp.MustCompile(`\{\{|\}\}|\{[\pL_][\pL\pN_-]*\}`)

// template is a prompt cut at its variables. It has one more text than names.
type template struct {
	texts [][]byte // escaped for a JSON string
	names []string
}

// CheckTemplate reports a template text that cannot be what its author meant.
func CheckTemplate(text string) error {
	_, err := parseTemplate(text)
	return err
}

// mistyped matches what is nearly a variable: padded with spaces, or never closed.
var mistyped = regexp.MustCompile(`(?m)(?:^|[^{])(\{(?: +[\pL_][\pL\pN_]* *\}|[\pL_][\pL\pN_]* +\}|[\pL_][\pL\pN_]*\r?$))`)

func parseTemplate(text string) (*template, error) {
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("the template has no text")
	}
	if m := mistyped.FindStringSubmatch(text); m != nil {
		return nil, fmt.Errorf("%q is not a variable: write {%s}, or {{ for a brace", m[1], strings.Trim(m[1], "{} \r"))
	}
	t := &template{}
	var literal strings.Builder
	from, open := 0, 0 // open counts single braces, whose closing ones may stand side by side
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		before, match := text[from:at[0]], text[at[0]:at[1]]
		literal.WriteString(before)
		open = max(0, open+strings.Count(before, "{")-strings.Count(before, "}"))
		from = at[1]
		switch {
		case match == "}}" && open >= 2:
			literal.WriteString(match)
			open -= 2
		case match == "{{" || match == "}}":
			literal.WriteString(match[:1])
		default:
			t.texts = append(t.texts, inside(Quote(literal.String())))
			t.names = append(t.names, match[1:len(match)-1])
			literal.Reset()
		}
	}
	t.texts = append(t.texts, inside(Quote(literal.String()+text[from:])))
	return t, nil
}

// check reports the variables that have no value.
func (t *template) check(variables []byte) error {
	var missing []string
	for _, name := range t.names {
		if field(variables, name) == nil && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf(`the prompt template needs a value for %s in the body's "variables" object`, strings.Join(missing, ", "))
}

// render appends the prompt as a JSON string. Values are never read for variables of their own.
func (t *template) render(dst, variables []byte) []byte {
	dst = append(dst, '"')
	for i, name := range t.names {
		value := field(variables, name)
		if !isString(value) {
			value = Quote(string(value))
		}
		dst = append(append(dst, t.texts[i]...), inside(value)...)
	}
	return append(append(dst, t.texts[len(t.names)]...), '"')
}
