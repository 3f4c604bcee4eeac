package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// reference matches "$${", a whole ${NAME} or ${NAME:-default}, or a broken one.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

// expand replaces references to variables. A variable's value is only ever text: it is not expanded again.
func (d *decoder) expand(text string, path []string) (string, bool) {
	if !strings.Contains(text, "${") {
		return text, true
	}
	ok := true
	expanded := reference.ReplaceAllStringFunc(text, func(written string) string {
		if written == "$${" {
			return "${"
		}
		parts := reference.FindStringSubmatch(written)
		name, fallback := parts[1], parts[2]
		value, set := os.LookupEnv(name)
		switch {
		case name == "":
			d.reject(path, `"${" must begin ${NAME} or ${NAME:-default}; write "$${" for the characters themselves`)
			ok = false
		case value == "" && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case !set:
			d.reject(path, fmt.Sprintf(`the environment variable %s is not set: set it, give a default with ${%[1]s:-default}, or write $${%[1]s} for that very text`, name))
			ok = false
		}
		d.hide(value, "${"+name+"}")
		return value
	})
	return expanded, ok
}
