package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// question is a call through one of the interfaces that users have. It returns JSON.
type question func() ([]byte, error)

// answers returns work that asks, and fails unless the answer has want at a gjson path.
func (q question) answers(path string, want any) func() error {
	return func() error {
		answer, err := q()
		if got := gjson.GetBytes(answer, path).String(); err == nil && got != fmt.Sprint(want) {
			return fmt.Errorf("%s is %.100q, not %v, in %.300s", path, got, want, answer)
		}
		return err
	}
}

func init() {
	gjson.AddModifier("sum", func(list, _ string) string {
		var sum int64
		for _, n := range gjson.Parse(list).Array() {
			sum += n.Int()
		}
		return fmt.Sprint(sum)
	})
}

// How often a call is timed, by how long it takes.
const quickRuns, slowRuns = 11, 3

// time fills a cell with the median milliseconds of work.
func (g *grid) time(name string, runs int, work func() error) {
	g.measure(name+", ms", func() (float64, error) { return timeMedian(runs, work) })
}

// api calls the admin API.
func (b *bench) api(g *gateway, method, path, body string) question {
	return func() ([]byte, error) { return b.fetch(method, g.admin+"/api/v1"+path, []byte(body)) }
}

func (b *bench) get(g *gateway, path string) question { return b.api(g, http.MethodGet, path, "") }

// cli runs a command that calls the gateway, from the start of its process to the end.
func (b *bench) cli(g *gateway, args ...string) question {
	return b.command(append(args, "--admin", g.admin, "--json")...)
}

func (b *bench) command(args ...string) question {
	return func() ([]byte, error) {
		binary, err := b.gatewayBinary()
		if err != nil {
			return nil, err
		}
		var complaint bytes.Buffer
		cmd := b.pinned(loadCore, append([]string{binary}, args...)...)
		cmd.Env, cmd.Stderr = b.gatewayEnv(nil), &complaint
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("gateway %s: %w: %.500s", args[0], err, &complaint)
		}
		return out, nil
	}
}

// agent is a client of `gateway mcp`, as an AI agent has one.
type agent struct {
	b *bench
	*mcp.ClientSession
}

func (b *bench) startAgent(g *gateway) (*agent, error) {
	binary, err := b.gatewayBinary()
	if err != nil {
		return nil, err
	}
	cmd := b.pinned(loadCore, binary, "mcp", "--admin", g.admin)
	cmd.Env = b.gatewayEnv(nil)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(b.ctx, &mcp.CommandTransport{Command: cmd}, nil)
	return &agent{b, session}, err
}

func (a *agent) tool(name, arguments string) question {
	return func() ([]byte, error) {
		result, err := a.CallTool(a.b.ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
		if err != nil {
			return nil, err
		}
		for _, content := range result.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				return []byte(text.Text), nil
			}
		}
		return nil, fmt.Errorf("%s answered without text", name)
	}
}

var client = &http.Client{Timeout: 2 * time.Minute}

// send copies the answer to w, and fails on a status of 300 or more.
func (b *bench) send(method, url string, body []byte, w io.Writer) error {
	request, err := http.NewRequestWithContext(b.ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(response.Body) // the status says enough
		return fmt.Errorf("%s %s: %s: %s", method, url, response.Status, text)
	}
	_, err = io.Copy(w, response.Body)
	return err
}

func (b *bench) fetch(method, url string, body []byte) ([]byte, error) {
	var answer bytes.Buffer
	err := b.send(method, url, body, &answer)
	return answer.Bytes(), err
}

// call sends body, if any, and decodes the JSON answer into answer, if any.
func (b *bench) call(method, url string, body []byte, answer any) error {
	text, err := b.fetch(method, url, body)
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}
