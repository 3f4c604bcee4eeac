package rows

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Cell is one value of a row.
type Cell struct {
	// Text is a table's cell without the space around it, a JSON string's
	// contents, or any other JSON value as written.
	Text string
	// JSON is the value as written in a JSON file, and empty for a table.
	JSON string
}

const (
	digits    = `\d([\d.,]*\d)?`
	groupMark = `[, '’\x{a0}\x{202f}]`
)

var (
	decimalComma = regexp.MustCompile(`^[-+]?\d*,\d+([eE][-+]?\d+)?$`)
	thousands    = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	// formatted matches grouped digits, and a minus in an accountant's or a typesetter's form.
	formatted = regexp.MustCompile(`^([-+]?[1-9]\d{0,2}((` + groupMark + `\d{3})+([.,]\d+)?|(\.\d{3})+,\d+|(\.\d{3}){2,})|\(` + digits + `\)|` + digits + `-|−` + digits + `)$`)
	// missing matches what spreadsheets, R and pandas write where they have no value.
	missing = regexp.MustCompile(`^(#N/A|#(VALUE|REF|NUM|NULL|DIV/0|SPILL)!|#NAME\?|NA|NaN|nan|<NA>)$`)
)

// Fraction reads a number that is not in the thousands, so that a comma in it
// is a decimal one: 0.5, 0,5 or 50%. True is 1 and false 0.
func (c Cell) Fraction() (float64, error) {
	text := strings.ToLower(strings.TrimSpace(c.Text))
	switch text {
	case "true":
		return 1, nil
	case "false":
		return 0, nil
	}
	if number, ok := strings.CutSuffix(text, "%"); ok {
		text = strings.TrimSpace(number) + "e-2"
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("%.40q is not a number", c.Text)
	}
	return value, nil
}

// Value returns the cell as JSON. In a table, what is not JSON already is a
// string, except that 7,5 is a number, and what may or may not be text is
// refused: 1,234, (3) or #N/A.
func (c Cell) Value() (json.RawMessage, error) {
	text := c.Text
	switch {
	case c.JSON != "":
		return json.RawMessage(c.JSON), nil
	case thousands.MatchString(text):
		return nil, fmt.Errorf("%q is ambiguous: write %s or %s", text, strings.Replace(text, ",", "", 1), strings.Replace(text, ",", ".", 1))
	case decimalComma.MatchString(text) && json.Valid([]byte(strings.Replace(text, ",", ".", 1))):
		return json.RawMessage(strings.Replace(text, ",", ".", 1)), nil
	case formatted.MatchString(text):
		return nil, fmt.Errorf("%q is a formatted number: write it plainly, as in -1234.5, or keep quotes around it to mean text", text)
	case missing.MatchString(text):
		return nil, fmt.Errorf("%q marks a missing value: leave the cell empty, or keep quotes around it to mean text", text)
	case json.Valid([]byte(text)):
		return json.RawMessage(text), nil
	}
	return json.Marshal(text)
}

// Guard keeps a spreadsheet from running a cell's text as a formula, by putting
// an apostrophe before it. Read takes that off again.
func Guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

func needsGuard(text string) bool {
	start := strings.TrimLeft(text, "' \t\r\n")
	isNumber := strings.HasPrefix(text, "-") && json.Valid([]byte(text))
	return start != "" && strings.ContainsRune("=+-@＝＋－＠", []rune(start)[0]) && !isNumber
}

func unguard(text string) string {
	if rest, ok := strings.CutPrefix(text, "'"); ok && needsGuard(rest) {
		return rest
	}
	return text
}
