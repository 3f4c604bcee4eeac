package config

import (
	"encoding/json"
	"reflect"

	"github.com/turnout-gateway/turnout/internal/split"
)

// schema is the part of JSON Schema (draft 7, which editors know best) that the file needs.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterned   map[string]*schema `json:"patternProperties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Additional  json.RawMessage    `json:"additionalProperties,omitempty"` // false or a schema
}

// JSONSchema describes the file to editors, for completion. The check is stricter.
func JSONSchema() ([]byte, error) {
	root := schemaOf(reflect.TypeFor[File](), &field{})
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "Turnout configuration"
	root.Patterned = map[string]*schema{"^x-": {Description: "Ignored: a place for YAML anchors."}}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func schemaOf(t reflect.Type, f *field) *schema {
	either := func(options ...*schema) *schema { return &schema{AnyOf: options} }
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return &schema{}
	case reflect.TypeFor[split.Duration]():
		return &schema{Type: "string", Pattern: `^([0-9.]+ ?(ns|us|ms|s|m|h|d) ?)+$|\$\{`}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), f)
	case reflect.Struct:
		return structSchema(t)
	case reflect.Map:
		values, _ := json.Marshal(schemaOf(t.Elem(), f)) // strings always encode
		return &schema{Type: "object", Additional: values}
	case reflect.Slice:
		list := &schema{Type: "array", Items: schemaOf(t.Elem(), f)}
		if t.Elem().Kind() == reflect.String {
			return either(list, &schema{Type: "string"})
		}
		return list
	case reflect.Bool:
		return either(&schema{Type: "boolean"}, &schema{Type: "string", Pattern: `^(yes|no)$|\$\{`})
	case reflect.Int, reflect.Int64, reflect.Float64:
		return either(&schema{Type: "number"}, &schema{Type: "string", Pattern: `^[0-9.]|\$\{`})
	}
	switch {
	case len(f.choices) > 0:
		return either(&schema{Enum: f.choices}, &schema{Type: "string", Pattern: `\$\{`})
	case t == reflect.TypeFor[split.Margin]() || f.key == "version" || f.key == "listen" || f.key == "headers":
		return either(&schema{Type: "string"}, &schema{Type: "number"})
	}
	return &schema{Type: "string"}
}

func structSchema(t reflect.Type) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}, Additional: json.RawMessage("false")}
	for _, f := range fieldsOf(t) {
		s.Properties[f.key] = schemaOf(f.Type, &f)
		s.Properties[f.key].Description = f.Tag.Get("doc")
		if f.required {
			s.Required = append(s.Required, f.key)
		}
	}
	return s
}
