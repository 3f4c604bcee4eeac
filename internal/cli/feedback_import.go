package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/ledger"
	"github.com/turnout-gateway/turnout/internal/rows"
)

const (
	importBatchItems = 2000
	// importBatchBytes counts labels only, and so leaves ample room for the rest.
	importBatchBytes = control.MaxFeedbackBytes / 8
	importTries      = 5
)

func importCommand() *cobra.Command {
	return &cobra.Command{
		Use: "import FILE", Short: "Load feedback from CSV or JSON Lines",
		Long: `Load feedback from CSV or JSON Lines, or from standard input with "-".

The columns are prediction_id (or id) and reward, label or both. Others are
ignored, so an export with labels filled in loads as it is. A bad row is
reported by its line and costs only itself. Loading a file twice is harmless.`,
		Example: "  gateway feedback import labels.csv", Args: namedArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			api, err := newClient(cmd)
			if err != nil {
				return err
			}
			input, err := openInput(cmd, args[0])
			if err != nil {
				return err
			}
			defer input.Close()
			run := &feedbackImport{api: api, printer: newPrinter(cmd), json: wantsJSON(cmd), Errors: []badRow{}, reported: time.Now()}
			return run.finish(run.load(cmd.Context(), input))
		},
	}
}

// feedbackImport is a running import. Its exported fields are its report.
type feedbackImport struct {
	Accepted int      `json:"accepted"`
	Refused  int      `json:"refused"`
	Skipped  int      `json:"skipped"` // for having neither reward nor label
	Errors   []badRow `json:"errors"`

	api      *client
	printer  *printer
	json     bool
	reported time.Time

	batch []control.Feedback
	lines []int // of batch
	size  int
	bad   []badRow // among the lines of batch
}

type badRow struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (m *feedbackImport) load(ctx context.Context, input io.Reader) error {
	for row, err := range rows.Read(input, "prediction_id|id|x-prediction-id", "reward", "label", "judged") {
		if err != nil {
			return errors.Join(m.send(ctx), err)
		}
		if err := m.add(row); err != nil {
			m.bad = append(m.bad, badRow{row.Line, err.Error()})
		}
		if len(m.batch)+len(m.bad) >= importBatchItems || m.size >= importBatchBytes {
			if err := m.send(ctx); err != nil {
				return err
			}
		}
	}
	return m.send(ctx)
}

func (m *feedbackImport) add(row rows.Row) error {
	id, reward := row.Cells["prediction_id"].Text, row.Cells["reward"]
	// The judge's score in an export must not come back as an application's.
	if judged, _ := row.Cells["judged"].Fraction(); judged == 1 {
		reward = rows.Cell{}
	}
	f, err := feedbackOf(id, reward, row.Cells["label"])
	switch {
	case row.Err != nil || err != nil:
		return cmp.Or(row.Err, err)
	case len(id) > 2*ledger.IDLength:
		return ledger.ErrUnknown
	case len(f.Label) > ledger.MaxLabel:
		return ledger.ErrLongLabel
	case id != "" && f.Reward == nil && f.Label == nil:
		m.Skipped++
	default:
		m.batch, m.lines, m.size = append(m.batch, f), append(m.lines, row.Line), m.size+len(f.Label)
	}
	return nil
}

func (m *feedbackImport) send(ctx context.Context) error {
	answer, err := m.post(ctx)
	if err != nil {
		return fmt.Errorf("stopped at line %d, and importing the file again is safe: %w", m.lines[0], err)
	}
	for i, result := range answer.Results[:min(len(answer.Results), len(m.lines))] {
		if result.Status != http.StatusOK {
			m.bad = append(m.bad, badRow{m.lines[i], result.Message})
		}
	}
	slices.SortFunc(m.bad, func(a, b badRow) int { return a.Line - b.Line })
	for _, row := range m.bad {
		if m.json {
			m.Errors = append(m.Errors, row)
		} else {
			m.printer.note("line %d: %s", row.Line, row.Message)
		}
	}
	m.Accepted, m.Refused = m.Accepted+answer.Accepted, m.Refused+len(m.bad)
	m.batch, m.lines, m.size, m.bad = m.batch[:0], m.lines[:0], 0, m.bad[:0]
	if time.Since(m.reported) >= time.Second {
		m.reported = time.Now()
		m.printer.note("%d stored and %d refused so far", m.Accepted, m.Refused)
	}
	return nil
}

// post waits out a short absence of the store.
func (m *feedbackImport) post(ctx context.Context) (answer control.FeedbackAnswer, err error) {
	body, err := control.Encode(m.batch)
	if err != nil || len(m.batch) == 0 {
		return answer, err
	}
	for try := 1; ; try++ {
		answer, _, err = ask[control.FeedbackAnswer](ctx, m.api, apiRequest{method: http.MethodPost, path: "/feedback", body: body})
		if refusal, ok := errors.AsType[*apiError](err); !ok || refusal.Status != http.StatusServiceUnavailable || try == importTries {
			return answer, err
		}
		select {
		case <-time.After(time.Duration(try) * time.Second):
		case <-ctx.Done():
		}
	}
}

func (m *feedbackImport) finish(err error) error {
	switch {
	case m.json:
		err = errors.Join(err, m.printer.encode(m))
	case m.Accepted+m.Refused+m.Skipped > 0:
		m.printer.line("%d stored, %d refused, %d skipped for having no reward or label.", m.Accepted, m.Refused, m.Skipped)
	}
	switch {
	case err != nil:
		return err
	case m.Refused > 0:
		return errors.New("some rows were refused")
	case m.Accepted == 0:
		return errors.New(`no row has a value under "reward" or "label"`)
	}
	return nil
}
