package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/protocol"
)

func predictCommand() *cobra.Command {
	var request control.PredictRequest
	var entity string
	var headers []string
	return call[control.PredictAnswer]{
		Use: "predict SPLIT INPUT", Short: "Send a request through a split, and show the answer",
		Long: `INPUT is the request's JSON body, or @FILE, or "-" for standard input.`,
		Example: `  gateway splits predict churn '{"inputs": [[34, 2]]}' --entity ada
  gateway splits predict chat @request.json --variant concise`,
		Method: http.MethodPost, Path: "/splits/{split}/predict",
		Flags: func(flags *pflag.FlagSet) {
			flags.StringVar(&entity, "entity", "", "whose request it is")
			flags.StringVar(&request.Variant, "variant", "", "force this variant; the prediction then counts in no statistic")
			flags.StringVar(&request.Path, "path", "", "the request's path (default: the split's path_prefix)")
			flags.StringArrayVar(&headers, "header", nil, "a request header, as NAME: VALUE; may be repeated")
		},
		Body: jsonBody(func(cmd *cobra.Command, args []string) (_ control.PredictRequest, err error) {
			if entity != "" {
				request.EntityID = protocol.Quote(entity)
			}
			if request.Headers, err = parseHeaders(headers); err != nil {
				return request, err
			}
			request.Input, err = readJSONArgument(cmd, args[1])
			return request, err
		}),
		Show: showPredictAnswer,
	}.command()
}

func parseHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New("write --header as NAME: VALUE")
		}
		headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return headers, nil
}

func readJSONArgument(cmd *cobra.Command, argument string) (json.RawMessage, error) {
	data := []byte(argument)
	if path, isFile := strings.CutPrefix(argument, "@"); isFile || argument == "-" {
		var err error
		if data, err = readInput(cmd, path); err != nil {
			return nil, err
		}
	}
	text, err := config.Text(data)
	if err != nil {
		return nil, fmt.Errorf("INPUT: %w", err)
	}
	var input json.RawMessage
	if err := json.Unmarshal([]byte(text), &input); err != nil {
		return nil, fmt.Errorf("INPUT is not JSON (name a file as @FILE): %w", err)
	}
	return input, nil
}

func showPredictAnswer(p *printer, a control.PredictAnswer) {
	p.fields("Variant", a.Variant, "Reason", string(a.Reason), "Prediction", orEmpty(a.PredictionID), "Status", count(a.Status))
	p.line("")
	p.json(a.Output)
}

func explainCommand() *cobra.Command {
	return call[control.Explanation]{
		Use: "explain SPLIT", Short: "Say which variant an entity would get and why, assigning nothing",
		Example: `  gateway splits explain chat --entity ada
  gateway splits explain chat --input '{"plan": "pro"}' --header 'X-Region: eu'`,
		Path: "/splits/{split}/explain",
		Query: []param{
			{name: "entity", usage: "whose request it would be"},
			{name: "input", usage: "the request's JSON body, for rules and context features"},
			{name: "path", usage: "the request's path and query"},
			{name: "header", usage: "a request header, as NAME: VALUE; may be repeated", repeated: true},
		},
		Show: func(p *printer, e control.Explanation) {
			var odds []string
			for _, name := range slices.Sorted(maps.Keys(e.Probabilities)) {
				odds = append(odds, name+" "+percent(new(e.Probabilities[name])))
			}
			switch {
			case !e.Certain:
				e.Variant += " (one possible draw: each request draws anew)"
			case e.Pinned:
				e.Variant += " (pinned)"
			}
			p.fields("Entity", e.Entity, "Variant", e.Variant, "Reason", string(e.Reason), "Chances", strings.Join(odds, ", "))
		},
	}.command()
}
