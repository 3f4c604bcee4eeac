package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// Refusal is an answer that the gateway gives itself. Its code is fixed text,
// and its message holds no backend's address or key.
type Refusal struct {
	Status        int
	Code, Message string
}

func (r *Refusal) Error() string { return r.Message }

var (
	errMalformed    = &Refusal{400, "malformed_request", "the request is not valid HTTP/1.1"}
	errFraming      = &Refusal{400, "ambiguous_framing", "the request must give either Content-Length or Transfer-Encoding: chunked"}
	errTarget       = &Refusal{400, "invalid_path", `the path must start with "/" and have no "." or ".." segment`}
	errBrokenBody   = &Refusal{400, "incomplete_body", "the request's body broke off"}
	errScattered    = &Refusal{400, "stateful_request", "the request refers to a conversation that one backend holds, but this split sends each request to any of several: make it sticky, or send the whole conversation"}
	errKey          = &Refusal{401, "invalid_api_key", "give one of the gateway's client keys as a bearer token, x-api-key or api-key"}
	errOrigin       = &Refusal{403, "forbidden_origin", "requests from this web page are refused: add its origin to allowed_origins, or set client_keys"}
	errHost         = &Refusal{403, "forbidden_host", "this Host is refused on a loopback port: add it to allowed_hosts, or set client_keys"}
	errNoSplit      = &Refusal{404, "no_split", "no split matches this request, and there is no default_backend"}
	errNoEndpoint   = &Refusal{404, "not_found", "the only endpoint under /_gateway/ is POST /_gateway/feedback"}
	errNotPost      = &Refusal{405, "method_not_allowed", "send feedback with POST"}
	errTooSlow      = &Refusal{408, "request_timeout", "the request arrived too slowly"}
	errHeadTooLarge = &Refusal{431, "headers_too_large", fmt.Sprintf("the request's line and headers are over %d KiB", maxHead>>10)}
	errInternal     = &Refusal{500, "internal_error", "the gateway failed on this request"}
	errCrowded      = &Refusal{503, "too_many_connections", "the gateway has too many connections: try again"}
	errHeld         = &Refusal{503, "too_many_bodies", "the gateway holds as many request bodies as it may: try again"}
)

func bodyTooLarge(limit int64) *Refusal {
	return &Refusal{413, "body_too_large", fmt.Sprintf("the request's body is over the limit of %d bytes", limit)}
}

// asRefusal words any error of the request path for the client.
func asRefusal(err error) *Refusal {
	var refusal *Refusal
	var mistake *routing.RequestError
	var failure *upstream.Error
	switch {
	case errors.As(err, &refusal):
		return refusal
	case errors.As(err, &mistake):
		return &Refusal{http.StatusBadRequest, mistake.Code, mistake.Message}
	case !errors.As(err, &failure):
		return errInternal
	case failure.Failure == split.TimedOut:
		return &Refusal{http.StatusGatewayTimeout, "backend_timeout", failure.Error()}
	case failure.Failure == split.Overloaded:
		return &Refusal{http.StatusServiceUnavailable, "backend_overloaded", failure.Error()}
	}
	return &Refusal{http.StatusBadGateway, "backend_unavailable", failure.Error()}
}

// Body is in the shape that LLM clients show to their users.
func (r *Refusal) Body() []byte {
	type detail struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    string `json:"code"`
	}
	d := detail{r.Message, "invalid_request_error", r.Code}
	switch {
	case r.Status == http.StatusUnauthorized:
		d.Type = "authentication_error"
	case r.Status >= http.StatusInternalServerError:
		d.Type = "gateway_error"
	}
	text, _ := json.Marshal(map[string]detail{"error": d}) // strings always encode
	return append(text, '\n')
}

func (p *Proxy) refuse(ctx *fasthttp.RequestCtx, r *Refusal) {
	p.Telemetry.Refused(r.Code)
	answerJSON(ctx, r.Status, r.Body())
	switch r.Status {
	case http.StatusUnauthorized:
		ctx.Response.Header.Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		ctx.Response.Header.Set("Allow", http.MethodPost)
	}
}

func answerJSON(ctx *fasthttp.RequestCtx, status int, body []byte) {
	ctx.Response.Reset()
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.SetBody(body)
	if status == http.StatusServiceUnavailable {
		ctx.Response.Header.Set("Retry-After", "1")
	}
}
