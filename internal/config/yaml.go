package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file, which a thousand large splits stay well within.
const (
	maxFileSize = 16 << 20
	maxValues   = 1_000_000 // with aliases expanded
	maxDepth    = 100
)

// parse returns the root of the file's one document, or nil after noting why there is none.
func (d *decoder) parse(data []byte) *yaml.Node {
	text, err := Text(data)
	if line, ok := errors.AsType[notTextError](err); ok {
		d.add(int(line), nil, "this line "+notText)
		return nil
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewBufferString(unescapeJSON(text))); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return d.admit(root)
		case err != nil:
			d.addSyntax(err, text)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			d.add(document.Line, nil, `a second YAML document begins here: remove the "---" and keep everything in one`)
			return nil
		default:
			root = document.Content[0]
		}
	}
}

var jsonEscape = regexp.MustCompile(`(?i:\\ud[89ab]..\\ud[c-f]..)|\\.`)

// unescapeJSON spells out the escapes of JSON that the YAML parser refuses: an emoji's pair, and a slash.
func unescapeJSON(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var char string
		if (len(escape) > 2 || escape == `\/`) && json.Unmarshal([]byte(`"`+escape+`"`), &char) == nil {
			return char
		}
		return escape
	})
}

// admit refuses a document that is empty, or too large once its aliases are expanded.
func (d *decoder) admit(root *yaml.Node) *yaml.Node {
	if root == nil {
		d.add(1, nil, "the file is empty")
		return nil
	}
	values, size := 0, 0
	var fits func(n *yaml.Node, depth int) bool
	fits = func(n *yaml.Node, depth int) bool {
		n = resolve(n)
		values, size = values+1, size+len(n.Value)
		if values > maxValues || size > 4*maxFileSize || depth > maxDepth {
			d.add(n.Line, nil, fmt.Sprintf("with its aliases expanded, the file passes the limit of %d values, %d MiB or %d levels",
				maxValues, 4*maxFileSize>>20, maxDepth))
			return false
		}
		for _, inner := range n.Content {
			if !fits(inner, depth+1) {
				return false
			}
		}
		return true
	}
	if !fits(root, 0) {
		return nil
	}
	d.locate(nil, root)
	return root
}

const nonBreakingSpace = "replace the non-breaking space with a plain one"

var (
	syntaxError   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// syntaxSlips are the usual causes of the parser's errors, which name only its own state.
	syntaxSlips = []struct {
		pattern *regexp.Regexp
		advice  string
	}{
		{regexp.MustCompile(`^ *\t\s*\S`), "indent with spaces, not tabs"},
		{regexp.MustCompile(`^[\w -]*:?\x{a0}`), nonBreakingSpace},
		{regexp.MustCompile("^```"), "remove the Markdown fences"},
		{regexp.MustCompile(`^[^"'#$]*[\[{][^"'#]*\$\{`), `between brackets or braces a variable needs quotes, as in ["${NAME}"]`},
		{regexp.MustCompile(`^[\s-]*\w+: +[^\s"'\[{&|>#][^#]*:( |$)`), `text that holds ": " needs quotes`},
	}
)

func (d *decoder) addSyntax(err error, text string) {
	line, message := 1, err.Error()
	if parts := syntaxError.FindStringSubmatch(message); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		message = parts[2]
	}
	if parts := unknownAnchor.FindStringSubmatch(message); parts != nil {
		// The name is left out: it may be a password that starts with a star.
		before, _, _ := strings.Cut(text, "*"+parts[1])
		d.add(strings.Count(before, "\n")+1, nil, `this alias has no anchor above it; text that starts with "*" needs quotes`)
		return
	}
	// The parser often names a line next to the slip.
	lines := strings.Split(text, "\n")
	for i := max(line-2, 0); i < min(line+2, len(lines)); i++ {
		for _, slip := range syntaxSlips {
			if slip.pattern.MatchString(lines[i]) {
				d.add(i+1, nil, "not valid YAML: "+slip.advice)
				return
			}
		}
	}
	d.add(max(line, 1), nil, "not valid YAML, here or just below: "+message)
}

// entry is a key of a mapping with its value.
type entry struct{ key, value *yaml.Node }

// entries lists a mapping's own keys, and then those that it merges in with "<<".
func (d *decoder) entries(n *yaml.Node, path []string) ([]entry, bool) {
	if strings.Contains(n.Value, ":\u00a0") {
		d.reject(path, nonBreakingSpace)
		return nil, false
	}
	if n.Kind != yaml.MappingNode && !isNull(n) {
		d.reject(path, `must hold keys with values, as in "key: value", with a space after the colon`)
		return nil, false
	}
	var entries []entry
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		switch first, repeated := lines[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case key.Kind != yaml.ScalarNode:
			d.add(key.Line, path, `a key must be plain text; a value that starts with "{{" needs quotes`)
		case isBlank(value) && strings.ContainsAny(key.Value, ":="): // what follows may be a secret
			d.add(key.Line, path, `write "key: value", with a space after the colon`)
		case isBlank(value) && strings.Contains(key.Value, " "):
			d.add(key.Line, path, `stray text: write "key: value"; between { and }, a value with a comma needs quotes`)
		case repeated:
			d.add(key.Line, path, fmt.Sprintf("duplicate key %q: it is also on line %d", key.Value, first))
		default:
			lines[key.Value] = key.Line
			entries = append(entries, entry{key, value})
		}
	}
	for _, source := range merged {
		inherited, _ := d.entries(resolve(source), path)
		for _, e := range inherited {
			if _, overridden := lines[e.key.Value]; !overridden {
				lines[e.key.Value] = e.key.Line
				entries = append(entries, e)
			}
		}
	}
	return entries, true
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// isBlank tells a key with nothing after it, as in a truncated file, from an explicit null.
func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" }
