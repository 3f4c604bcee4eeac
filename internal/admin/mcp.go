package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/control"
)

// tools name the API's operations that MCP offers. A tool is a call of its
// operation, so the two have one schema, one set of checks and one answer.
var tools = map[string]string{
	"create-proposal":    "ab_propose",
	"start-proposal":     "ab_start",
	"activate-proposal":  "ab_activate",
	"measure-proposal":   "ab_measure",
	"conclude-proposal":  "ab_conclude",
	"veto-proposal":      "ab_veto",
	"get-proposal":       "ab_status",
	"list-proposals":     "ab_list",
	"search-evidence":    "ab_evidence",
	"list-splits":        "splits_list",
	"get-split":          "split_get",
	"get-metrics":        "split_metrics",
	"list-experiments":   "experiments_list",
	"analyse-experiment": "experiment_analysis",
}

const instructions = `Turnout runs governed A/B tests on live model traffic.
First search ab_evidence for what is already known. Then: ab_propose, ab_start, wait until grace_ends_at, ab_activate.
Follow it with ab_status, add your own paired results with ab_measure, and end it with ab_conclude.
The gateway enforces the grace period and the limits on cost and time. Only an admin can adopt a winner.`

// viaMCP marks the context of a tool's call, which has at most the agent role.
type viaMCP struct{}

// mcpHandler keeps no sessions, so any replica can answer any call.
func (s *Server) mcpHandler(version string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "turnout", Version: version}, &mcp.ServerOptions{Instructions: instructions})
	for _, path := range s.api.OpenAPI().Paths {
		for _, op := range []*huma.Operation{path.Get, path.Post} {
			if op == nil || tools[op.OperationID] == "" {
				continue
			}
			server.AddTool(&mcp.Tool{
				Name: tools[op.OperationID], Description: op.Summary + ".", InputSchema: s.toolSchema(op),
				Annotations: &mcp.ToolAnnotations{ReadOnlyHint: op.Method == http.MethodGet, OpenWorldHint: new(false)},
			}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return s.callTool(ctx, op, call), nil
			})
		}
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: defaultMaxBody,
		DisableLocalhostProtection: true, // ServeHTTP has checked Host, and knows allowed_hosts
	})
}

// toolParams leaves out the reason that any write may give, which would hide a veto's.
func toolParams(op *huma.Operation) []*huma.Param {
	return slices.DeleteFunc(slices.Clone(op.Parameters), func(p *huma.Param) bool { return p.Name == "reason" })
}

// toolSchema puts an operation's parameters and the fields of its body into one object.
func (s *Server) toolSchema(op *huma.Operation) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}, AdditionalProperties: false}
	for _, p := range toolParams(op) {
		if schema.Properties[p.Name] = p.Schema; p.Required {
			schema.Required = append(schema.Required, p.Name)
		}
	}
	if op.RequestBody != nil {
		body := s.api.OpenAPI().Components.Schemas.SchemaFromRef(op.RequestBody.Content["application/json"].Schema.Ref)
		maps.Copy(schema.Properties, body.Properties)
		schema.Required = append(schema.Required, body.Required...)
	}
	return schema
}

func (s *Server) callTool(ctx context.Context, op *huma.Operation, call *mcp.CallToolRequest) *mcp.CallToolResult {
	result := &mcp.CallToolResult{}
	request, err := toolRequest(context.WithValue(ctx, viaMCP{}, true), op, call.Params.Arguments)
	if err != nil {
		result.SetError(err)
		return result
	}
	request.Header.Set("Authorization", call.Extra.Header.Get("Authorization"))
	answer := httptest.NewRecorder()
	s.mux.ServeHTTP(answer, request)
	if answer.Code >= http.StatusMultipleChoices {
		result.SetError(fmt.Errorf("%s: %s", http.StatusText(answer.Code), gjson.Get(answer.Body.String(), "detail").Str))
		return result
	}
	result.Content, result.StructuredContent = []mcp.Content{&mcp.TextContent{Text: answer.Body.String()}}, json.RawMessage(answer.Body.Bytes())
	return result
}

func toolRequest(ctx context.Context, op *huma.Operation, arguments json.RawMessage) (*http.Request, error) {
	fields := map[string]json.RawMessage{}
	if len(arguments) > 0 {
		if err := json.Unmarshal(arguments, &fields); err != nil {
			return nil, fmt.Errorf("the arguments must be an object: %w", err)
		}
	}
	path, query := op.Path, url.Values{}
	for _, p := range toolParams(op) {
		switch value := gjson.ParseBytes(fields[p.Name]).String(); {
		case p.In == "path" && strings.Trim(value, ".") == "":
			return nil, fmt.Errorf("%s is missing", p.Name)
		case p.In == "path":
			path = strings.Replace(path, "{"+p.Name+"}", url.PathEscape(value), 1)
		case value != "":
			query.Set(p.Name, value)
		}
		delete(fields, p.Name)
	}
	if op.RequestBody == nil && len(fields) > 0 {
		return nil, fmt.Errorf("this tool does not take %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	}
	body, _ := control.Encode(fields) // it was JSON a moment ago
	return http.NewRequestWithContext(ctx, op.Method, path+"?"+query.Encode(), bytes.NewReader(body))
}
