package config

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/turnout-gateway/turnout/internal/split"
)

// field is a struct field as the file, the API and the JSON Schema know it.
type field struct {
	reflect.StructField
	key      string
	required bool
	choices  []string
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		choices := strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
		fields = append(fields, field{StructField: f, key: key, required: options == "", choices: choices})
	}
	return fields
}

// decoder fills Go values from YAML nodes by their json tags. Unlike the YAML
// library's own, it goes on after a mistake, and notes the line of every value.
type decoder struct {
	*report
	fields      map[reflect.Type][]field
	percentages map[string]bool // the paths of numbers written with "%"
}

func newDecoder(name string) *decoder {
	return &decoder{report: newReport(name), fields: map[reflect.Type][]field{}, percentages: map[string]bool{}}
}

// decode reads n into v, which is the field f or an item of it.
func (d *decoder) decode(n *yaml.Node, v reflect.Value, f *field, path []string) {
	n = resolve(n)
	if n.Kind == yaml.ScalarNode && strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!") {
		d.reject(path, `text that starts with "!" needs quotes`)
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *json.RawMessage:
		*target = d.appendJSON(nil, n, path)
		return
	case *split.Source:
		n = joinSource(n)
	case encoding.TextUnmarshaler:
		if text, ok := d.text(n, path); ok {
			d.rejectIf(path, target.UnmarshalText([]byte(text)))
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		d.decode(n, v.Elem(), f, path)
	case reflect.Struct:
		d.decodeStruct(n, v, path)
	case reflect.Map:
		d.decodeMap(n, v, f, path)
	case reflect.Slice:
		d.decodeList(n, v, f, path)
	default:
		if text, ok := d.text(n, path); ok {
			d.percentages[pathKey(path)] = strings.HasSuffix(text, "%")
			d.rejectIf(path, setScalar(v, f, text))
		}
	}
}

// joinSource reads "header: X-Id", which YAML takes for a mapping, as "header:X-Id".
func joinSource(n *yaml.Node) *yaml.Node {
	if n.Kind != yaml.MappingNode || len(n.Content) != 2 {
		return n
	}
	return textNode(n.Content[0].Value + ":" + resolve(n.Content[1]).Value)
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value, path []string) {
	entries, ok := d.entries(n, path)
	if !ok {
		return
	}
	if d.fields[v.Type()] == nil {
		d.fields[v.Type()] = fieldsOf(v.Type())
	}
	fields := d.fields[v.Type()]
	given := make([]bool, len(fields))
	for _, e := range entries {
		if strings.HasPrefix(e.key.Value, "x-") && len(path) == 0 {
			continue // holds anchors
		}
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == e.key.Value })
		if i < 0 {
			// Reading it as the key that was meant spares the user follow-on mistakes.
			if i = d.rejectKey(e, fields, entries, path); i < 0 {
				continue
			}
		}
		if isNull(e.value) && !isBlank(e.value) {
			continue
		}
		given[i] = true
		inner := child(path, fields[i].key)
		d.locate(inner, e.key)
		d.decode(e.value, v.FieldByIndex(fields[i].Index), &fields[i], inner)
	}
	for i, f := range fields {
		if f.required && !given[i] {
			d.reject(child(path, f.key), "is missing")
		}
	}
}

// rejectKey reports an unknown key. It returns the index of the field that it can stand in for, or -1.
func (d *decoder) rejectKey(e entry, fields []field, siblings []entry, path []string) int {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	key, hint := e.key.Value, split.Hint(e.key.Value, keys)
	nearest := slices.Index(keys, split.Nearest(key, keys))
	if nearest < 0 && (slices.Contains(path, "tokens") || strings.ContainsAny(key, "0123456789")) || len(key) > 40 {
		d.add(e.key.Line, path, "unknown key (not shown, as it may be a secret): "+hint)
	} else {
		d.add(e.key.Line, path, fmt.Sprintf("unknown key %q: %s", key, hint))
	}
	if nearest < 0 || slices.ContainsFunc(siblings, func(s entry) bool { return s.key.Value == keys[nearest] }) {
		if slices.Contains(path, "match") {
			d.damage(path) // without this key it would seem to hide later splits
		}
		return -1
	}
	return nearest
}

func (d *decoder) decodeMap(n *yaml.Node, v reflect.Value, f *field, path []string) {
	entries, _ := d.entries(n, path)
	if len(entries) > 0 {
		v.Set(reflect.MakeMapWithSize(v.Type(), len(entries)))
	}
	for _, e := range entries {
		inner := child(path, e.key.Value)
		d.locate(inner, e.key)
		item := reflect.New(v.Type().Elem()).Elem()
		d.decode(e.value, item, f, inner)
		if item.Kind() != reflect.Pointer || !item.IsNil() {
			v.SetMapIndex(reflect.ValueOf(e.key.Value), item)
		}
	}
}

// decodeList takes a single value for a list of one.
func (d *decoder) decodeList(n *yaml.Node, v reflect.Value, f *field, path []string) {
	items := n.Content
	switch {
	case isNull(n) || n.Kind == yaml.SequenceNode && len(items) == 0:
		return
	case n.Kind == yaml.ScalarNode:
		text, ok := d.text(n, path)
		if strings.Contains(text, ",") || strings.HasPrefix(text, "-") {
			d.reject(path, `write a list as [a, b], or with "- " before each item`)
			return
		}
		if !ok {
			return
		}
		items = []*yaml.Node{n}
	case n.Kind == yaml.MappingNode:
		if len(n.Content) > 0 && resolve(n.Content[1]).Kind == yaml.MappingNode && !hasKey(v.Type().Elem(), n.Content[0].Value) {
			d.reject(path, `must be a list: begin each item with "- ", as in "- name: first"`)
			return
		}
		items = []*yaml.Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		inner := child(path, strconv.Itoa(i))
		d.locate(inner, item)
		d.decode(item, v.Index(i), f, inner)
	}
}

func hasKey(t reflect.Type, key string) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(fieldsOf(t), func(f field) bool { return f.key == key })
}

// text returns a scalar as it was written, so that 1.10 stays "1.10", with variables expanded.
func (d *decoder) text(n *yaml.Node, path []string) (string, bool) {
	switch {
	case n.Kind == yaml.SequenceNode:
		d.reject(path, "must be a single value, not a list")
	case n.Kind == yaml.MappingNode:
		d.reject(path, `must be a single value: text that starts with "{" or holds ": " needs quotes`)
	case isNull(n):
		d.reject(path, "has no value")
	default:
		return d.expand(n.Value, path)
	}
	return "", false
}

func child(path []string, key string) []string { return append(slices.Clip(path), key) }
