package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"
)

// listing declares a command that shows a list of T as a table. It has
// --search, --sort, --limit, --cursor and --all beside its own Query.
type listing[T any] struct {
	Use, Short, Long, Example string
	Path                      string
	Query                     []param
	// Sorts says what the list can be sorted by, as in "name or time".
	Sorts string
	// Empty is printed when there are no items.
	Empty   string
	Columns []string
	Row     func(item T) []string
}

// listPage is a part of a list, with its items as they came.
type listPage struct {
	Items      []json.RawMessage `json:"items"`
	NextCursor *string           `json:"next_cursor"`
}

func (p *listPage) more() bool { return p.NextCursor != nil && *p.NextCursor != "" }

func (l listing[T]) command() *cobra.Command {
	l.Query = append([]param{
		{name: "search", usage: "show only what holds this text"},
		{name: "sort", usage: "sort by " + cmp.Or(l.Sorts, "this field") + `; "-" before it for descending`},
		{name: "cursor", usage: "go on where an earlier page ended"},
	}, l.Query...)
	cmd := &cobra.Command{
		Use: l.Use, Short: l.Short, Long: l.Long, Example: l.Example,
		Args: namedArgs, ValidArgsFunction: completeArguments, RunE: l.run,
	}
	addParams(cmd, l.Query)
	cmd.Flags().Int("limit", 50, "show at most this many")
	cmd.Flags().Bool("all", false, "show every page")
	cmd.MarkFlagsMutuallyExclusive("limit", "all")
	completeSplitFlag(cmd)
	return cmd
}

func (l listing[T]) run(cmd *cobra.Command, args []string) error {
	limit, _ := cmd.Flags().GetInt("limit")
	if limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	if all, _ := cmd.Flags().GetBool("all"); all {
		limit = everything
	}
	page, err := fetchList(cmd, apiPath(l.Path, args...), queryOf(cmd, l.Query), limit)
	if err != nil {
		return err
	}
	p := newPrinter(cmd)
	if wantsJSON(cmd) {
		return p.encode(page)
	}
	rows := make([][]string, len(page.Items))
	for i, raw := range page.Items {
		var item T
		if err := json.Unmarshal(raw, &item); err != nil {
			return err
		}
		rows[i] = l.Row(item)
	}
	if len(rows) == 0 {
		p.line("%s", cmp.Or(l.Empty, "Nothing found."))
	}
	p.table(l.Columns, rows)
	if page.more() {
		p.note("There is more: add --all, or --cursor %s", *page.NextCursor)
	}
	return nil
}

const everything = 1<<31 - 1

// fetchList follows a list's cursors until it has limit items or the list ends.
func fetchList(cmd *cobra.Command, path string, query url.Values, limit int) (listPage, error) {
	const pageSize = 200
	all := listPage{Items: []json.RawMessage{}}
	api, err := newClient(cmd)
	if err != nil {
		return all, err
	}
	for {
		query.Set("limit", strconv.Itoa(min(limit-len(all.Items), pageSize)))
		page, _, err := ask[listPage](cmd.Context(), api, apiRequest{method: http.MethodGet, path: path, query: query})
		if err != nil {
			return all, err
		}
		all = listPage{Items: append(all.Items, page.Items...), NextCursor: page.NextCursor}
		if !page.more() || len(all.Items) >= limit {
			return all, nil
		}
		query.Set("cursor", *page.NextCursor)
	}
}
