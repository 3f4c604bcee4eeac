package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/split"
)

// resolvePaths makes the file's relative paths start at its folder.
func (l *loader) resolvePaths(f *File) {
	paths := []*string{&f.Store.Path}
	for _, t := range []*TLS{f.TLS, f.Admin.TLS} {
		if t != nil {
			paths = append(paths, &t.CertFile, &t.KeyFile)
		}
	}
	for _, b := range f.Backends {
		paths = append(paths, &b.CAFile)
	}
	for i := range f.Templates {
		paths = append(paths, &f.Templates[i].File)
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(l.dir, *path)
		}
	}
}

// complete fills in what depends on other keys or other files.
func (l *loader) complete(f *File) {
	for _, address := range []*string{&f.Listen, &f.Admin.Listen} {
		if _, err := strconv.ParseUint(*address, 10, 16); err == nil {
			*address = "127.0.0.1:" + *address
		}
	}
	if f.Limits.MaxHeld == 0 {
		f.Limits.MaxHeld = max(DefaultMaxHeld, f.Limits.MaxBody)
	}
	for i := range f.Admin.Tokens {
		t := &f.Admin.Tokens[i]
		t.Name = cmp.Or(t.Name, string(t.Role))
	}
	for i, origin := range f.AllowedOrigins {
		f.AllowedOrigins[i] = strings.ToLower(strings.TrimSuffix(origin, "/"))
	}
	for i := range f.Templates {
		l.readTemplate(&f.Templates[i], []string{"templates", strconv.Itoa(i)})
	}
	for i := range f.Splits {
		l.normalize(&f.Splits[i], []string{"splits", strconv.Itoa(i)})
	}
}

var blankEnd = regexp.MustCompile(`\n\s*\z`)

func (l *loader) readTemplate(t *split.Template, path []string) {
	if (t.Text == "") == (t.File == "") && !l.incomplete(path...) {
		l.reject(child(path, "text"), "a template needs either text or file")
	}
	if t.File == "" {
		return
	}
	data, err := l.readFile(t.File)
	if err == nil {
		t.Text, err = Text(data)
	}
	// Editors differ on how a file ends, and that must not make a new revision.
	if t.Text = blankEnd.ReplaceAllString(t.Text, ""); err == nil && t.Text == "" {
		err = fmt.Errorf("%s is empty", t.File)
	}
	l.rejectIf(child(path, "file"), err)
}

// Parameters that no LLM API takes as text, so that quotes around them can only be YAML's.
var (
	numericParameters = []string{
		"temperature", "top_p", "top_k", "min_p", "n", "seed", "presence_penalty", "frequency_penalty",
		"max_tokens", "max_completion_tokens", "max_output_tokens", "top_logprobs",
	}
	booleanParameters = []string{"stream", "store", "parallel_tool_calls"}
)

// normalize gives one spelling to what people write in several.
func (d *decoder) normalize(s *split.Spec, path []string) {
	s.Match.Method = strings.ToUpper(s.Match.Method)
	for i := range s.Rules {
		if r := &s.Rules[i]; r.Operator == split.GreaterThan || r.Operator == split.LessThan {
			r.Value = unquoteNumber(r.Value)
		}
	}
	percentages := map[bool]bool{}
	for i, v := range s.Variants {
		for key, value := range v.Set {
			if slices.Contains(numericParameters, key) {
				v.Set[key] = unquoteNumber(value)
			}
			if on, err := parseBool(gjson.ParseBytes(value).Str); err == nil && slices.Contains(booleanParameters, key) {
				v.Set[key] = strconv.AppendBool(nil, on)
			}
		}
		if v.Weight != nil && *v.Weight != 0 {
			percentages[d.percentages[pathKey(slices.Concat(path, []string{"variants", strconv.Itoa(i), "weight"}))]] = true
		}
	}
	if len(percentages) > 1 {
		d.add(d.line(child(path, "variants")), child(path, "variants"), `write every weight with "%", or none`)
	}
}

func unquoteNumber(value json.RawMessage) json.RawMessage {
	if literal, ok := jsonLiteral(gjson.ParseBytes(value).Str); ok {
		return json.RawMessage(literal)
	}
	return value
}
