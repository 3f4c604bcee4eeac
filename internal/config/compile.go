package config

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/split"
)

// CheckSplit returns every mistake in a split, whether it comes from the file or from the API.
func CheckSplit(s *split.Spec, c *split.Catalog) split.Problems {
	return compileSplit(s, c, s.Validate(c))
}

// compileSplit adds what only compiling shows to the problems found so far.
func compileSplit(s *split.Spec, c *split.Catalog, ps split.Problems) split.Problems {
	ps.Check(compileSchema(s.Schema), "schema")
	for i := range s.Variants {
		v, index := &s.Variants[i], strconv.Itoa(i)
		reported := slices.ContainsFunc(ps, func(p split.Problem) bool {
			return len(p.Path) > 1 && p.Path[0] == "variants" && p.Path[1] == index
		})
		if t := c.Template(v.Template); reported || t != nil && protocol.CheckTemplate(t.Text) != nil {
			continue
		}
		_, err := protocol.NewRewriter(v, c)
		ps.Check(err, "variants", index)
	}
	return ps
}

func compileTemplate(t *split.Template) split.Problems {
	var ps split.Problems
	key := "text"
	if t.File != "" {
		key = "file"
	}
	ps.Check(protocol.CheckTemplate(t.Text), key)
	ps.Check(compileSchema(t.Schema), "schema")
	return ps
}

func compileSchema(schema json.RawMessage) error {
	if len(schema) == 0 {
		return nil
	}
	_, err := protocol.CompileSchema(schema)
	return err
}
