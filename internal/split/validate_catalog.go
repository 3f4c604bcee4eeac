package split

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Validate returns every mistake in the backends, the templates and the judge.
func (c *Catalog) Validate() Problems {
	var ps Problems
	for _, name := range slices.Sorted(maps.Keys(c.Backends)) {
		ps.Check(CheckName(name), "backends", name)
		ps.Nest(c.Backends[name].validate(), "backends", name)
	}
	seen := map[[2]string]bool{}
	for i := range c.Templates {
		t := &c.Templates[i]
		var own Problems
		own.Check(CheckName(t.Name), "name")
		own.Check(CheckName(t.Version), "version")
		if seen[[2]string{t.Name, t.Version}] {
			own.Addf("name", "duplicate template %s@%s", t.Name, t.Version)
		}
		seen[[2]string{t.Name, t.Version}] = true
		ps.Nest(own, "templates", strconv.Itoa(i))
	}
	if c.Judge != (Judge{}) {
		ps.Nest(c.validateJudge(), "judge")
	}
	return ps
}

func (c *Catalog) validateJudge() Problems {
	var ps Problems
	switch backend := c.Backends[c.Judge.Backend]; {
	case backend == nil:
		ps.Check(c.CheckBackend(c.Judge.Backend), "backend")
	case !backend.Protocol.IsLLM():
		ps.Addf("backend", "the judge is an LLM: give backend %q the protocol openai or anthropic", c.Judge.Backend)
	case c.Judge.Model == "":
		ps.Addf("model", "the judge needs a model")
	default:
		ps.Check(c.checkPrice(c.Judge.Backend, c.Judge.Model), "model")
	}
	return ps
}

// CheckBackend refuses a name that no backend has.
func (c *Catalog) CheckBackend(name string) error {
	if c.Backends[name] != nil {
		return nil
	}
	if strings.Contains(name, "://") {
		return errors.New("takes a backend's name, not a URL: declare it under backends in the configuration file")
	}
	return fmt.Errorf("unknown backend %q: %s", name, Hint(name, slices.Sorted(maps.Keys(c.Backends))))
}

func (c *Catalog) checkTemplate(ref string) error {
	if ref == "" || c.Template(ref) != nil {
		return nil
	}
	known := make([]string, len(c.Templates))
	for i, t := range c.Templates {
		known[i] = t.Name + "@" + t.Version
	}
	return fmt.Errorf("unknown template %q: %s", ref, Hint(ref, known))
}

// checkPrice refuses calls that a budget could not count. With no model, the client names one.
func (c *Catalog) checkPrice(backend, model string) error {
	prices := c.Backends[backend].Prices
	_, general := prices[AnyModel]
	if _, priced := prices[model]; priced || general || model == "" && len(prices) > 0 {
		return nil
	}
	if model == "" {
		return fmt.Errorf("the daily budget needs prices under backends.%s.prices ({input: 0, output: 0} is a price)", backend)
	}
	return fmt.Errorf("the daily budget needs a price for %q under backends.%s.prices ({input: 0, output: 0} is one)", model, backend)
}

// ParseHTTPURL parses an http or https URL. Its errors do not quote the URL, which may hold a key.
func ParseHTTPURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, " \t") {
		return nil, errors.New("must be a URL that starts with http:// or https://, without spaces")
	}
	if port := u.Port(); port != "" {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, errors.New("the URL's port must be from 1 to 65535")
		}
	}
	return u, nil
}

func (b *Backend) validate() Problems {
	var ps Problems
	u, err := ParseHTTPURL(b.URL)
	ps.Check(err, "url")
	if err == nil && u.User != nil {
		ps.Addf("url", "must not hold credentials: use api_key, or an Authorization entry under headers")
	}
	if err == nil && u.Fragment != "" {
		ps.Addf("url", `must not hold a "#"`)
	}
	if !httpguts.ValidHeaderFieldValue(b.APIKey) {
		ps.Addf("api_key", "may not hold line breaks or control characters")
	}
	ps.Nest(validateHeaders(b.Headers), "headers")
	for name := range b.Headers {
		if slices.Contains([]string{"content-length", "transfer-encoding", "connection", "upgrade"}, strings.ToLower(name)) {
			ps.Check(errors.New("frames the request, so only the gateway sets it"), "headers", name)
		}
	}
	if b.MaxConnections < 0 {
		ps.Addf("max_connections", "must not be negative")
	}
	for model, price := range b.Prices {
		if price.negative() {
			ps.Check(errors.New("must not be negative"), "prices", model)
		}
	}
	return ps
}

func (p *Price) negative() bool {
	return p.Input < 0 || p.Output < 0 || p.MaxOutputTokens < 0 ||
		p.CachedInput != nil && *p.CachedInput < 0 || p.CacheWrite != nil && *p.CacheWrite < 0
}
