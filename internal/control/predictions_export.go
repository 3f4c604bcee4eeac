package control

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/rows"
	"github.com/turnout-gateway/turnout/internal/split"
)

// ExportQuery asks for all the predictions that pass a filter.
type ExportQuery struct {
	PredictionFilter
	Format string `query:"format" enum:"jsonl,csv" doc:"Default jsonl."`
	Bodies bool   `query:"bodies" doc:"Add the recorded requests and responses. Needs the role admin."`
}

// ExportPredictions checks an export and returns the function that writes it, newest first.
func (c *Control) ExportPredictions(ctx context.Context, ref string, q ExportQuery) (func(io.Writer) error, error) {
	if q.Bodies && CallerOf(ctx).Role != config.RoleAdmin {
		return nil, forbidden("only the role admin reads recorded bodies")
	}
	filter, err := c.ledgerFilter(ref, q.PredictionFilter)
	if err != nil {
		return nil, err
	}
	return func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		write := jsonLinesWriter(buffered)
		if q.Format == "csv" {
			write = csvWriter(buffered, q.Bodies)
		}
		err := c.ledger.Export(ctx, filter, func(e *ledger.Entry) error {
			p := c.viewPrediction(e)
			if q.Bodies {
				if err := c.addBodies(ctx, p, e); err != nil {
					return err
				}
			}
			return write(p)
		})
		if err != nil {
			return err
		}
		return buffered.Flush()
	}, nil
}

func jsonLinesWriter(w *bufio.Writer) func(*Prediction) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return func(p *Prediction) error { return encoder.Encode(p) }
}

// csvColumn is a column of an export, named as in JSON.
type csvColumn struct {
	name string
	cell func(*Prediction) string
}

var csvColumns = []csvColumn{
	{"id", func(p *Prediction) string { return p.ID }},
	{"time", func(p *Prediction) string { return p.Time.Format("2006-01-02T15:04:05.000Z") }},
	{"split", func(p *Prediction) string { return p.Split }},
	{"variant", func(p *Prediction) string { return p.Variant }},
	{"revision", func(p *Prediction) string { return p.Revision }},
	{"served_by", func(p *Prediction) string { return p.ServedBy }},
	{"entity", func(p *Prediction) string { return textCell(p.Entity) }},
	{"reason", func(p *Prediction) string { return p.Reason }},
	{"probability", func(p *Prediction) string { return numberCell(p.Probability) }},
	{"status", func(p *Prediction) string { return numberCell(p.Status) }},
	{"outcome", func(p *Prediction) string { return p.Outcome }},
	{"error", func(p *Prediction) string { return textCell(p.Error) }},
	{"latency_ms", func(p *Prediction) string { return numberCell(&p.Latency) }},
	{"first_byte_ms", func(p *Prediction) string { return numberCell(p.FirstByte) }},
	{"first_token_ms", func(p *Prediction) string { return numberCell(p.FirstToken) }},
	{"input_tokens", func(p *Prediction) string { return numberCell(p.InputTokens) }},
	{"cached_tokens", func(p *Prediction) string { return numberCell(p.CachedTokens) }},
	{"output_tokens", func(p *Prediction) string { return numberCell(p.OutputTokens) }},
	{"cost_usd", func(p *Prediction) string { return numberCell(p.Cost) }},
	{"prediction", func(p *Prediction) string { return valueCell(p.Prediction) }},
	{"confidence", func(p *Prediction) string { return numberCell(p.Confidence) }},
	{"reward", func(p *Prediction) string { return numberCell(p.Reward) }},
	{"judged", func(p *Prediction) string { return strconv.FormatBool(p.Judged) }},
	{"label", func(p *Prediction) string { return labelCell(p.Label) }},
	{"accuracy", func(p *Prediction) string { return numberCell(p.Accuracy) }},
	{"shadow_of", func(p *Prediction) string { return p.ShadowOf }},
	// The last two come only with bodies.
	{"request", func(p *Prediction) string { return valueCell(p.Request) }},
	{"response", func(p *Prediction) string { return valueCell(p.Response) }},
}

// csvWriter writes the header at once. A failure to write shows when w is flushed, at the latest.
func csvWriter(w *bufio.Writer, bodies bool) func(*Prediction) error {
	columns := csvColumns
	if !bodies {
		columns = columns[:len(columns)-2]
	}
	cells, table := make([]string, len(columns)), csv.NewWriter(w) // which uses w as its buffer
	for i, column := range columns {
		cells[i] = column.name
	}
	_ = table.Write(cells)
	return func(p *Prediction) error {
		for i, column := range columns {
			cells[i] = rows.Guard(strings.ToValidUTF8(column.cell(p), "\ufffd"))
		}
		return table.Write(cells)
	}
}

func textCell(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func numberCell[N int | int64 | float64](n *N) string {
	if n == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*n), 'f', -1, 64)
}

// valueCell writes a string without its quotes, and any other value as JSON.
func valueCell(value json.RawMessage) string {
	parsed := gjson.ParseBytes(value)
	if parsed.Type == gjson.String {
		return parsed.Str
	}
	return parsed.Raw
}

// labelCell keeps the quotes of a text that an import would read as something else.
func labelCell(label json.RawMessage) string {
	text := valueCell(label)
	if read, err := (rows.Cell{Text: text}).Value(); len(label) > 0 && (err != nil || !split.SameAnswer(read, label)) {
		return string(label)
	}
	return text
}
