package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Schema is a compiled JSON Schema for answers. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	ofText   bool // it describes a string, so an answer need not be JSON
}

// CompileSchema compiles raw. A reference to a file or a URL is an error.
func CompileSchema(raw json.RawMessage) (*Schema, error) {
	const name = "turnout:///schema"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(name, document); err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	top := bytes.TrimSpace(raw)
	return &Schema{compiled, string(field(top, "type")) == `"string"` || isString(element(field(top, "enum"), 0))}, nil
}

// Accepts reports whether answer is JSON that meets the schema. A schema that
// describes a string also takes plain text, without the space around it.
func (s *Schema) Accepts(answer []byte) bool {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(answer[firstValue(answer):]))
	if _, isText := value.(string); s.ofText && !isText {
		return s.compiled.Validate(string(bytes.TrimSpace(answer))) == nil
	}
	return err == nil && s.compiled.Validate(value) == nil
}

// SchemaOf compiles the schema for a variant's answers: its template's, else
// the split's. It is nil if there is neither.
func SchemaOf(s *split.Spec, v *split.Variant, c *split.Catalog) (*Schema, error) {
	raw := s.Schema
	if t := c.Template(v.Template); t != nil && len(t.Schema) > 0 {
		raw = t.Schema
	}
	if len(raw) == 0 {
		return nil, nil
	}
	return CompileSchema(raw)
}
