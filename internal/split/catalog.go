package split

import (
	"encoding/json"
	"time"
)

// Catalog is what only the file may declare and splits refer to by name.
type Catalog struct {
	Backends  map[string]*Backend
	Templates []Template
	Judge     Judge
}

// Judge is the LLM that grades answers. Its Backend is empty when there is none.
type Judge struct {
	Backend string `json:"backend" doc:"A backend whose protocol is openai or anthropic."`
	Model   string `json:"model" doc:"The model that grades. It needs a price at its backend; 0 is one."`
	Rubric  string `json:"rubric,omitempty" doc:"What a good answer is, unless a split or a comparison says otherwise."`
}

// Template returns the template that "name@version" refers to, or nil.
func (c *Catalog) Template(ref string) *Template {
	for i := range c.Templates {
		if t := &c.Templates[i]; t.Name+"@"+t.Version == ref {
			return t
		}
	}
	return nil
}

// Template is a versioned prompt with {variables}.
type Template struct {
	Name    string          `json:"name"`
	Version string          `json:"version"`
	Text    string          `json:"text,omitempty" doc:"The prompt. {name} is a variable; {{ and }} are braces."`
	File    string          `json:"file,omitempty" doc:"A file that holds the text instead."`
	Schema  json.RawMessage `json:"schema,omitempty" doc:"JSON Schema for answers, instead of the split's."`
}

// Protocol is the family of APIs that a backend speaks.
type Protocol string

// The protocols. The empty one means HTTP.
const (
	HTTP      Protocol = "http"
	OpenAI    Protocol = "openai"
	Anthropic Protocol = "anthropic"
)

// IsLLM reports whether answers are known to follow an LLM API.
func (p Protocol) IsLLM() bool { return p == OpenAI || p == Anthropic }

// Backend is an endpoint with its credentials and prices.
type Backend struct {
	URL                string            `json:"url" doc:"The base URL, as the provider's SDK takes it."`
	Protocol           Protocol          `json:"protocol,omitempty" enum:"http,openai,anthropic" doc:"Default http: any body."`
	APIKey             string            `json:"api_key,omitempty" doc:"Sent as x-api-key to anthropic backends, else as a bearer token."`
	Headers            map[string]string `json:"headers,omitempty" doc:"Set on every request."`
	ForwardCredentials bool              `json:"forward_credentials,omitempty" doc:"Pass on the client's credentials and cookies."`
	CAFile             string            `json:"ca_file,omitempty" doc:"PEM certificates to trust beside the system's."`
	MaxConnections     int               `json:"max_connections,omitempty" doc:"Calls in flight, beyond which requests get a 503. Default 10000."`
	Timeouts           Timeouts          `json:"timeouts,omitzero"`
	Prices             map[string]Price  `json:"prices,omitempty" doc:"USD per million tokens, by the model sent."`
}

// Timeouts bound the phases of a backend call. Nothing bounds a stream that keeps flowing.
type Timeouts struct {
	Connect   Duration `json:"connect,omitempty" doc:"Default 5s."`
	FirstByte Duration `json:"first_byte,omitempty" doc:"Default 10m."`
	Idle      Duration `json:"idle,omitempty" doc:"The longest silence within an answer. Default 5m."`
}

// The default timeouts.
const (
	DefaultConnectTimeout   = 5 * time.Second
	DefaultFirstByteTimeout = 10 * time.Minute
	DefaultIdleTimeout      = 5 * time.Minute
)

// AnyModel names the price of the models that have none of their own.
const AnyModel = "*"

// Price is in USD per million tokens.
type Price struct {
	Input           float64  `json:"input"`
	CachedInput     *float64 `json:"cached_input,omitempty" doc:"Default: the input price."`
	CacheWrite      *float64 `json:"cache_write,omitempty" doc:"Default: the input price."`
	Output          float64  `json:"output,omitempty"`
	MaxOutputTokens int      `json:"max_output_tokens,omitempty" doc:"What a budget reserves for a request that sets no output limit."`
}

// Usage is the tokens that an answer reported. Input includes Cached and CacheWrite.
type Usage struct {
	Known                             bool
	Input, Cached, CacheWrite, Output int64
}

// Cost returns the price of u in USD.
func (p *Price) Cost(u Usage) float64 {
	cached, written := p.Input, p.Input
	if p.CachedInput != nil {
		cached = *p.CachedInput
	}
	if p.CacheWrite != nil {
		written = *p.CacheWrite
	}
	plain := max(0, u.Input-u.Cached-u.CacheWrite)
	return (float64(plain)*p.Input + float64(u.Cached)*cached +
		float64(u.CacheWrite)*written + float64(u.Output)*p.Output) / 1e6
}

// Purse pays for calls out of a budget. Its methods never wait for the store.
type Purse interface {
	// Reserve sets usd aside, or reports that the call must not be made.
	Reserve(usd float64) bool
	// Settle ends a reservation with what the call really cost.
	Settle(reserved, spent float64)
}
