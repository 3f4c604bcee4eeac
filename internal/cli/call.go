package cli

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/control"
)

// call declares a command that makes one API call, whose answer is a T.
type call[T any] struct {
	// Use names the arguments, as in "stop SPLIT". SPLIT and VARIANT complete from the gateway.
	Use, Short, Long, Example string
	// Method is GET when empty. The {placeholders} of Path take the first arguments.
	Method, Path string
	Query        []param
	Flags        func(*pflag.FlagSet)
	Body         bodyFunc
	// Show prints the answer for people.
	Show func(p *printer, answer T)
	// Check fails the command, once it has printed, on an answer that reports a failure.
	Check func(answer T) error
}

// bodyFunc makes a request's body from a command's flags and arguments.
type bodyFunc func(cmd *cobra.Command, args []string) (json.RawMessage, error)

// jsonBody sends the B that build returns.
func jsonBody[B any](build func(cmd *cobra.Command, args []string) (B, error)) bodyFunc {
	return func(cmd *cobra.Command, args []string) (json.RawMessage, error) {
		body, err := build(cmd, args)
		if err != nil {
			return nil, err
		}
		return control.Encode(body)
	}
}

// bodyAt sends *body as it is once the flags have been read.
func bodyAt[B any](body *B) bodyFunc {
	return func(*cobra.Command, []string) (json.RawMessage, error) { return control.Encode(body) }
}

// param is a query parameter that a flag sets. The flag's name has dashes for underscores.
type param struct {
	name, usage string
	boolean     bool
	repeated    bool
}

func (p param) flag() string { return strings.ReplaceAll(p.name, "_", "-") }

func (c call[T]) command() *cobra.Command {
	cmd := &cobra.Command{
		Use: c.Use, Short: c.Short, Long: c.Long, Example: c.Example,
		Args: namedArgs, ValidArgsFunction: completeArguments, RunE: c.run,
	}
	addParams(cmd, c.Query)
	if c.Flags != nil {
		c.Flags(cmd.Flags())
	}
	completeSplitFlag(cmd)
	return cmd
}

func (c call[T]) run(cmd *cobra.Command, args []string) error {
	api, err := newClient(cmd)
	if err != nil {
		return err
	}
	request := apiRequest{method: cmp.Or(c.Method, http.MethodGet), path: apiPath(c.Path, args...), query: queryOf(cmd, c.Query)}
	if c.Body != nil {
		if request.body, err = c.Body(cmd, args); err != nil {
			return err
		}
	}
	answer, raw, err := ask[T](cmd.Context(), api, request)
	if err != nil {
		return err
	}
	if p := newPrinter(cmd); wantsJSON(cmd) {
		p.json(raw)
	} else {
		c.Show(p, answer)
	}
	if c.Check != nil {
		return c.Check(answer)
	}
	return nil
}

func addParams(cmd *cobra.Command, params []param) {
	for _, p := range params {
		switch {
		case p.boolean:
			cmd.Flags().Bool(p.flag(), false, p.usage)
		case p.repeated:
			cmd.Flags().StringArray(p.flag(), nil, p.usage)
		default:
			cmd.Flags().String(p.flag(), "", p.usage)
		}
	}
}

func queryOf(cmd *cobra.Command, params []param) url.Values {
	query := url.Values{}
	for _, p := range params {
		if flag := cmd.Flags().Lookup(p.flag()); p.repeated {
			query[p.name], _ = cmd.Flags().GetStringArray(p.flag())
		} else if flag.Changed {
			query.Set(p.name, flag.Value.String())
		}
	}
	return query
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json")
	return wanted
}
