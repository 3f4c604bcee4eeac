package judge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/turnout-gateway/turnout/internal/rows"
)

const maxFile = 256 << 20

// structured matches the start of JSON objects, or a first line of one- or two-word cells of which one is "input".
var structured = regexp.MustCompile(`(?i)\A\s*((\[\s*)?\{\s*"|("?\w*( \w+)?"? *[,;\t|] *)*"?input"? *([,;\t|] *"?\w*( \w+)?"? *)*(\n|\z))`)

// fence matches the opening of a Markdown code fence, as around a file copied from a chat.
var fence = regexp.MustCompile("\\A\\s*```\\w* *\n")

// comments matches comment lines above JSON.
var comments = regexp.MustCompile(`\A(\s*(#|//).*\n)+\s*[{\[]`)

// unwrap blanks what surrounds the scenarios, keeping the numbers of their lines.
func unwrap(text []byte) []byte {
	blank := func(end int) []byte {
		return append(bytes.Repeat([]byte("\n"), bytes.Count(text[:end], []byte("\n"))), text[end:]...)
	}
	if at := fence.FindIndex(text); at != nil {
		text = bytes.TrimSuffix(bytes.TrimRight(blank(at[1]), " \n"), []byte("```"))
	}
	if at := comments.FindIndex(text); at != nil {
		text = blank(at[1] - 1)
	}
	return text
}

// ReadScenarios reads CSV, JSON Lines or a JSON array, with input and an optional
// expected; other columns are variables for templates. A file that is not named
// as one of those and does not start like one has an input on each line.
func ReadScenarios(name string, r io.Reader) ([]Scenario, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("a file of scenarios may have %d MiB", maxFile>>20)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if text = unwrap(text); len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file is empty")
	}
	named := slices.Contains([]string{".csv", ".tsv", ".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(name)))
	if named || structured.Match(text) {
		return readRows(text)
	}
	return readLines(string(text))
}

var (
	inputCell   = regexp.MustCompile(`(?im)(^|[,;\t|])[^\pL\pN\n]*input[^\pL\pN\n]*([,;\t|]|$)`)
	firstColumn = regexp.MustCompile(`\A\s*"?([\pL_][\pL\pN_-]*)"? *[,;\t|\n]`)
)

// keyColumn is the column by which a table's header is found. Templates may
// take other variables alone, and then the first line is the header.
func keyColumn(text []byte) string {
	if first := firstColumn.FindSubmatch(text); first != nil && !inputCell.Match(text) {
		return string(first[1])
	}
	return "input"
}

func readRows(text []byte) ([]Scenario, error) {
	var scenarios []Scenario
	for row, err := range rows.Read(bytes.NewReader(text), keyColumn(text), "expected|expected_output|expected_answer") {
		switch {
		case err != nil:
			return nil, err
		case row.Err != nil:
			return nil, fmt.Errorf("line %d: %w", row.Line, row.Err)
		case len(scenarios) == MaxScenarios:
			return nil, errTooManyScenarios
		}
		s := Scenario{Line: row.Line}
		for name, cell := range row.Cells {
			if s.set(name, cell.Text); strings.ContainsRune(cell.Text, '\ufffd') {
				return nil, notText(row.Line)
			}
		}
		scenarios = append(scenarios, s)
	}
	return scenarios, nil
}

func readLines(text string) ([]Scenario, error) {
	var scenarios []Scenario
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); {
		case strings.ContainsAny(line, "\x00\ufffd"):
			return nil, notText(number)
		case line == "":
		case len(scenarios) == MaxScenarios:
			return nil, errTooManyScenarios
		default:
			scenarios = append(scenarios, Scenario{Input: line, Line: number})
		}
	}
	return scenarios, nil
}

func notText(line int) error {
	return fmt.Errorf("line %d is not UTF-8 text: save the file as text or CSV in UTF-8", line)
}
