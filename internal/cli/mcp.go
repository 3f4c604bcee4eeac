package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
)

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "mcp", Short: "Offer a gateway's proposals and evidence to an AI agent, over standard input and output",
		Long: "It passes each call on to the gateway's /mcp, which never grants more than the agent role.",
		Example: `  gateway mcp
  gateway mcp --admin https://turnout.internal:9090`,
		Args: namedArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			api, err := newClient(cmd)
			if err != nil {
				return err
			}
			if _, _, err := ask[struct{}](cmd.Context(), api, apiRequest{method: http.MethodGet, path: "/status"}); err != nil {
				return err
			}
			err = bridgeMCP(cmd.Context(), api, &mcp.IOTransport{Reader: io.NopCloser(cmd.InOrStdin()), Writer: unclosed{cmd.OutOrStdout()}})
			if errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		},
	}
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// RoundTrip sends a request with the client's token.
func (c *client) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(r)
}

// connectMCP is called for each tool call, so that the bridge outlives a restart of the gateway.
func (c *client) connectMCP(ctx context.Context) (*mcp.ClientSession, error) {
	// A redirect would take the token elsewhere.
	direct := &http.Client{Transport: c, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	transport := &mcp.StreamableClientTransport{Endpoint: c.base + "/mcp", HTTPClient: direct, DisableStandaloneSSE: true, MaxRetries: -1}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "gateway mcp", Version: version()}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, fmt.Errorf("%s/mcp needs a running gateway and a token of the role agent or admin: %w", c.base, err)
	}
	return session, nil
}

func (c *client) callTool(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	session, err := c.connectMCP(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = session.Close() }()
	return session.CallTool(ctx, &mcp.CallToolParams{Name: call.Params.Name, Arguments: call.Params.Arguments})
}

func bridgeMCP(ctx context.Context, api *client, agent mcp.Transport) error {
	session, err := api.connectMCP(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	about := session.InitializeResult()
	server := mcp.NewServer(about.ServerInfo, &mcp.ServerOptions{Instructions: about.Instructions})
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		server.AddTool(tool, api.callTool)
	}
	return server.Run(ctx, agent)
}
