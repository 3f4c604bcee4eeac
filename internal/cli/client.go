package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
)

func addClientFlags(flags *pflag.FlagSet) {
	flags.String("admin", "", "URL of the admin port ($GATEWAY_ADMIN, default http://"+config.DefaultAdminListen+"); a token goes in $GATEWAY_TOKEN")
	flags.Bool("json", false, "print the API's JSON instead of a table")
}

// client calls a gateway's admin API.
type client struct {
	base  string // without a final slash
	token string
}

func newClient(cmd *cobra.Command) (*client, error) {
	flag, _ := cmd.Flags().GetString("admin")
	base := strings.TrimSpace(cmp.Or(flag, os.Getenv("GATEWAY_ADMIN"), config.DefaultAdminListen))
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	u, err := split.ParseHTTPURL(base)
	if err != nil {
		return nil, fmt.Errorf("the admin address: %w", err)
	}
	if u.User != nil {
		return nil, errors.New("the admin address must not hold credentials: put the token in GATEWAY_TOKEN")
	}
	base = strings.TrimSuffix(strings.TrimRight(base, "/"), "/api/v1")
	return &client{base: base, token: strings.TrimSpace(os.Getenv("GATEWAY_TOKEN"))}, nil
}

// apiRequest is one call. Its path follows /api/v1.
type apiRequest struct {
	method, path string
	query        url.Values
	body         json.RawMessage
}

// apiPath fills the {placeholders} of a path with args, in order.
func apiPath(pattern string, args ...string) string {
	segments := strings.Split(pattern, "/")
	for i, segment := range segments {
		if strings.HasPrefix(segment, "{") {
			segments[i], args = url.PathEscape(args[0]), args[1:]
		}
	}
	return strings.Join(segments, "/")
}

// apiClient follows no redirect that makes a GET of a change, which would then seem to have succeeded.
var apiClient = &http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	if next.Method != earlier[0].Method || len(earlier) >= maxRedirects {
		return fmt.Errorf("it redirects to %s://%s", next.URL.Scheme, next.URL.Host)
	}
	return nil
}}

// open returns the body of a successful answer, for the caller to stream and
// close. A refusal is an [*apiError].
func (c *client) open(ctx context.Context, r apiRequest) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, r.method, c.base+"/api/v1"+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.query.Encode()
	if r.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := apiClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from a gateway at %s (is it running? --admin names another): %w", c.base, errors.Unwrap(err))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, readRefusal(response)
	}
	return response.Body, nil
}

// ask makes a call and returns its answer, also as it came. A 204 gives the zero T.
func ask[T any](ctx context.Context, c *client, r apiRequest) (answer T, raw json.RawMessage, err error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return answer, nil, err
	}
	defer body.Close()
	if raw, err = io.ReadAll(body); err != nil || len(raw) == 0 {
		return answer, raw, err
	}
	if err := json.Unmarshal(raw, &answer); err != nil {
		return answer, nil, fmt.Errorf("%s did not answer like a gateway's admin port: %w", c.base, err)
	}
	return answer, raw, nil
}

// mayPass reports whether a call's failure could be a restart or an outage, also as a load balancer tells of one.
func mayPass(err error) bool {
	refusal, refused := errors.AsType[*apiError](err)
	return !refused || refusal.Status >= http.StatusInternalServerError
}

// apiError is an RFC 9457 problem.
type apiError struct {
	Status int    `json:"-"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	Errors []struct {
		Location string `json:"location"`
		Message  string `json:"message"`
	} `json:"errors"`
}

func readRefusal(response *http.Response) error {
	refusal := &apiError{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refusal) != nil || refusal.Title+refusal.Detail == "" {
		refusal.Detail = "the server answered " + response.Status + ": is this a gateway's admin port?"
	}
	return refusal
}

func (e *apiError) Error() string {
	text := cmp.Or(e.Detail, e.Title)
	for _, item := range e.Errors {
		_, field, _ := strings.Cut(item.Location, ".") // after "body" or "query"
		if !strings.Contains(e.Detail, item.Message) {
			text += "\n  " + strings.TrimPrefix(field+": "+item.Message, ": ")
		}
	}
	if e.Status == http.StatusUnauthorized {
		text += "\nPut a token from admin.tokens in GATEWAY_TOKEN."
	}
	return text
}
