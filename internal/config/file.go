// Package config reads, checks and watches the configuration file.
package config

import (
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// The defaults that other packages also go by.
const (
	DefaultListen      = "127.0.0.1:8080"
	DefaultAdminListen = "127.0.0.1:9090"
	DefaultMaxBody     = 64 << 20
	DefaultMaxHeld     = 1 << 30
)

// File is a checked configuration, with variables expanded, defaults filled
// in, paths made absolute and template files read. The json tags are its keys.
type File struct {
	Listen         string         `json:"listen,omitempty" doc:"The traffic port. Default 127.0.0.1:8080."`
	TLS            *TLS           `json:"tls,omitempty" doc:"Serve the traffic port over HTTPS."`
	ClientKeys     []string       `json:"client_keys,omitempty" doc:"Keys that clients must present as a bearer token, x-api-key or api-key."`
	AllowAnonymous bool           `json:"allow_anonymous,omitempty" doc:"Let clients without a key spend the backends' keys, even off loopback."`
	AllowedOrigins []string       `json:"allowed_origins,omitempty" doc:"Web origins that may call the traffic port, such as https://app.example.com."`
	AllowedHosts   []string       `json:"allowed_hosts,omitempty" doc:"Host names beside localhost that a port without keys or tokens answers to."`
	Limits         Limits         `json:"limits,omitzero"`
	DrainTimeout   split.Duration `json:"drain_timeout,omitempty" doc:"How long a stop waits for requests in flight. Default 30s."`

	Admin Admin          `json:"admin,omitzero"`
	Store Store          `json:"store,omitzero"`
	Tick  split.Duration `json:"tick,omitempty" doc:"How often canaries are judged and bandits refreshed. Default 1s."`
	Log   Log            `json:"log,omitzero"`

	DefaultBackend string    `json:"default_backend,omitempty" doc:"Takes what no split matches. Without it, such requests get a 404."`
	Budgets        Budgets   `json:"budgets,omitzero"`
	Proposals      Proposals `json:"proposals,omitzero"`
	Judge          Judge     `json:"judge,omitzero" doc:"The LLM that grades answers."`
	Webhooks       []Webhook `json:"webhooks,omitempty"`

	Backends  map[string]*split.Backend `json:"backends" doc:"The endpoints that traffic may be sent to, by name."`
	Templates []split.Template          `json:"templates,omitempty"`
	Splits    []split.Spec              `json:"splits,omitempty" doc:"The first split that matches takes the request."`
}

// Catalog returns what splits may refer to by name.
func (f *File) Catalog() *split.Catalog {
	return &split.Catalog{Backends: f.Backends, Templates: f.Templates, Judge: f.Judge}
}

// TLS names a certificate and its key.
type TLS struct {
	CertFile string `json:"cert_file" doc:"PEM certificate chain."`
	KeyFile  string `json:"key_file" doc:"PEM private key."`
}

// Limits bound the memory that request bodies take.
type Limits struct {
	MaxBody Size `json:"max_body,omitempty" doc:"The largest request body. Default 64MiB."`
	MaxHeld Size `json:"max_held,omitempty" doc:"The sum of all request bodies held at once. Default 1GiB."`
}

// Admin holds the settings of the admin port.
type Admin struct {
	Listen string  `json:"listen,omitempty" doc:"Default 127.0.0.1:9090."`
	TLS    *TLS    `json:"tls,omitempty" doc:"Serve the admin port over HTTPS."`
	Tokens []Token `json:"tokens,omitempty" doc:"Needed off loopback. With none, every caller is an admin."`
}

// Role says what a token may do.
type Role string

// The roles. Each includes those before it.
const (
	RoleViewer Role = "viewer"
	RoleAgent  Role = "agent"
	RoleAdmin  Role = "admin"
)

// Token lets its bearer use the admin port.
type Token struct {
	Name  string `json:"name,omitempty" doc:"Shown in events as who made a change. Default: the role."`
	Role  Role   `json:"role" enum:"viewer,agent,admin" doc:"A viewer reads, an agent also works with proposals, an admin does everything."`
	Token string `json:"token"`
}

// Store says where state is kept. Redis, when given, is used instead of Path.
// Retention and MaxSize are 0 unless given, and the ledger has their defaults.
type Store struct {
	Path      string         `json:"path,omitempty" doc:"The folder of the embedded store. Default data."`
	Redis     string         `json:"redis,omitempty" doc:"A Redis URL, shared by all replicas, instead of the embedded store."`
	Retention split.Duration `json:"retention,omitempty" doc:"How long predictions are kept. Default 90d."`
	MaxSize   Size           `json:"max_size,omitempty" doc:"The cap on stored predictions. Default 20GB, or 1GB in Redis."`
}

// Log holds the settings of the process's log.
type Log struct {
	Level  string `json:"level,omitempty" enum:"debug,info,warn,error" doc:"Default info."`
	Format string `json:"format,omitempty" enum:"text,json" doc:"Default text."`
}

// Budgets limit what the gateway spends of its own accord. 0 USD means nothing.
type Budgets struct {
	DailyUSD         float64        `json:"daily_usd,omitempty" doc:"Per UTC day, across proposals, judges, comparisons and shadows. Default 5."`
	ProposalUSD      float64        `json:"proposal_usd,omitempty" doc:"Per proposal. Default 2."`
	ProposalDuration split.Duration `json:"proposal_duration,omitempty" doc:"The longest that a proposal runs. Default 48h."`
	GracePeriod      split.Duration `json:"grace_period,omitempty" doc:"The time for a veto before a proposal may be activated. Default 30m."`
}

// Proposals adjusts which parameters a proposal may test.
type Proposals struct {
	Forbidden []string `json:"forbidden,omitempty" doc:"Forbidden beside the built-in list."`
	Allowed   []string `json:"allowed,omitempty" doc:"Allowed on live traffic beside the model, prompts and sampling parameters."`
}

// Judge is the LLM that grades answers. Its Backend is empty when there is none.
type Judge = split.Judge

// Webhook is an address that hears of decisions.
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret,omitempty" doc:"Signs each message with HMAC-SHA256."`
}

// defaults returns the settings of a file that gives none.
func defaults() *File {
	return &File{
		Listen:       DefaultListen,
		Limits:       Limits{MaxBody: DefaultMaxBody},
		DrainTimeout: split.Duration(30 * time.Second),
		Admin:        Admin{Listen: DefaultAdminListen},
		Store:        Store{Path: "data"},
		Tick:         split.Duration(time.Second),
		Log:          Log{Level: "info", Format: "text"},
		Budgets: Budgets{
			DailyUSD:         5,
			ProposalUSD:      2,
			ProposalDuration: split.Duration(48 * time.Hour),
			GracePeriod:      split.Duration(30 * time.Minute),
		},
	}
}
