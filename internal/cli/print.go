package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
)

// printer writes for people. Whatever it is given stays text in a terminal.
type printer struct{ out, err io.Writer }

func newPrinter(cmd *cobra.Command) *printer {
	return &printer{out: cmd.OutOrStdout(), err: cmd.ErrOrStderr()}
}

func (p *printer) line(format string, args ...any) {
	fmt.Fprintln(p.out, printable(fmt.Sprintf(format, args...)))
}

// note is line for standard error, so that it stays out of a pipe.
func (p *printer) note(format string, args ...any) {
	fmt.Fprintln(p.err, printable(fmt.Sprintf(format, args...)))
}

// table prints nothing without rows.
func (p *printer) table(columns []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	w := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(columns, "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = oneLine(cell); cell == "" {
				cells[i] = unknown
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
}

// fields prints labels and their values, given in turn. It leaves out empty values.
func (p *printer) fields(pairs ...string) {
	w := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			fmt.Fprintf(w, "%s:\t%s\n", oneLine(pairs[i]), oneLine(pairs[i+1]))
		}
	}
	w.Flush()
}

// json prints an API's answer, indented.
func (p *printer) json(raw json.RawMessage) {
	var text bytes.Buffer
	if json.Indent(&text, bytes.TrimSpace(raw), "", "  ") == nil { // a 204 has nothing to print
		p.line("%s", text.String())
	}
}

// encode prints a value as JSON.
func (p *printer) encode(value any) error {
	raw, err := json.Marshal(value)
	p.json(raw)
	return err
}

// printable spells out the characters that would steer a terminal or reorder
// its text, in a form that JSON reads back. Line ends and tabs stay.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")

func oneLine(text string) string { return printable(lineBreaks.Replace(text)) }

// clip shortens text to at most n characters.
func clip(text string, n int) string {
	if runes := []rune(text); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return text
}

// unknown stands in a table for what the API gives as null.
const unknown = "-"

// number prints at least four significant digits, and no exponent.
func number(value *float64) string {
	switch {
	case value == nil:
		return unknown
	case *value >= 1000 || *value <= -1000:
		return strconv.FormatFloat(*value, 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(*value, 'g', 4, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// percent prints a share from 0 to 1.
func percent(share *float64) string {
	if share == nil {
		return unknown
	}
	return number(new(*share*100)) + "%"
}

func dollars(usd *float64) string {
	if usd == nil {
		return unknown
	}
	return "$" + number(usd)
}

func count[T int | int64 | uint64 | float64](n T) string { return strconv.FormatInt(int64(n), 10) }

// moment prints a time in the local zone, and nothing for the zero time.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}
