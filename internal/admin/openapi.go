package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"path"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Otherwise "Weight" could stand beside "weight", unchecked, and be the one that is decoded.
func init() { huma.ValidateStrictCasing = true }

// apiConfig leaves out huma's documentation page, which loads scripts from the network.
func apiConfig(version string) huma.Config {
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaNamer())
	schemas.RegisterTypeAlias(reflect.TypeFor[split.Duration](), reflect.TypeFor[durationSchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[split.Margin](), reflect.TypeFor[marginSchema]())
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "Turnout admin API", Version: version},
			Components: &huma.Components{
				Schemas:         schemas,
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
		},
		OpenAPIPath:                  apiPrefix + "/openapi",
		Formats:                      map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat},
		Transformers:                 []huma.Transformer{spellOut},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
	}
}

// schemaNamer tells apart types of the same name by their package.
func schemaNamer() func(reflect.Type, string) string {
	owners := map[string]string{}
	return func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || t.Name() == "" {
			return name
		}
		if owner, taken := owners[name]; taken && owner != t.PkgPath() {
			pkg := path.Base(t.PkgPath())
			return strings.ToUpper(pkg[:1]) + pkg[1:] + name
		}
		owners[name] = t.PkgPath()
		return name
	}
}

// jsonFormat also reads a file that an editor saved with a byte order mark.
var jsonFormat = huma.Format{
	Marshal: huma.DefaultJSONFormat.Marshal,
	Unmarshal: func(data []byte, into any) error {
		if !utf8.Valid(data) {
			return errors.New("is not UTF-8") // decoding would replace the bad bytes
		}
		return json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into)
	},
}

// durationSchema has a bad duration refused by the schema, which knows the field.
type durationSchema struct{}

func (durationSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type:               huma.TypeString,
		Pattern:            `^(0|( *[0-9]*\.?[0-9]+ *([nuµm]?s|[mhMHS]))+| *[0-9]*\.?[0-9]+ *[dD])$`,
		PatternDescription: "a duration with a unit, such as 30s, 10m or 7d",
	}
}

type marginSchema struct{}

func (marginSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}}}
}
