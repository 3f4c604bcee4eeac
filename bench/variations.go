package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

// gatewayVariation departs from the gateway with everything on: one sticky
// 90/10 split on the embedded store, with usage priced and every request recorded.
type gatewayVariation struct {
	// strategy replaces the split's strategy and variants, as the inside of a YAML
	// flow mapping. The backends are a and b.
	strategy string
	// otherSplits come first and match nothing that is sent.
	otherSplits int
	redis       bool
	// traced is the share of requests whose spans go to a collector.
	traced float64
	// prepare makes calls to the admin API before the traffic starts.
	prepare func(*bench, *gateway) error
}

const (
	twoVariants   = "variants: [{name: a, backend: a}, {name: b, backend: b}]"
	weightedSplit = "sticky: true, strategy: weighted, variants: [{name: a, backend: a, weight: 90}, {name: b, backend: b, weight: 10}]"
	prices        = "gpt-4.1: {input: 2, output: 8, max_output_tokens: 1000}, gpt-4.1-mini: {input: 0.4, output: 1.6}"
	measuredSplit = "chat"
)

var (
	plainGateway = gatewayPeer("gateway", gatewayVariation{})
	redisGateway = gatewayPeer("gateway-redis", gatewayVariation{redis: true})
)

func gatewayPeer(name string, v gatewayVariation) peer {
	var needs []string
	if v.redis {
		needs = []string{"redis-server"}
	}
	return peer{name: name, needs: needs, start: func(b *bench, s setup) (*proxy, error) {
		p, o := &proxy{}, gatewayOptions{config: v.config(s), cores: s.cores}
		if v.redis {
			redis, addr, err := b.startRedis(s.cores)
			if err != nil {
				return nil, err
			}
			p.processes, o.config = []*process{redis}, o.config+"store: {redis: \"redis://"+addr+"\"}\n"
		}
		if v.traced > 0 {
			// It lasts as long as the command, and only discards.
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
			o.env = []string{
				"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL,
				"OTEL_TRACES_SAMPLER=parentbased_traceidratio", fmt.Sprint("OTEL_TRACES_SAMPLER_ARG=", v.traced),
				"OTEL_BSP_SCHEDULE_DELAY=100", // so that exporting falls within the measurement
			}
		}
		g, err := b.startGateway(o)
		if err == nil && v.prepare != nil {
			err = v.prepare(b, g)
		}
		if err != nil {
			return nil, err
		}
		p.addr, p.gateway, p.processes = g.addr, g, append(p.processes, g.process)
		return p, nil
	}}
}

func (v gatewayVariation) config(s setup) string {
	var c strings.Builder
	if s.certificate != "" {
		fmt.Fprintf(&c, "tls: {cert_file: %q, key_file: %[1]q}\n", s.certificate)
	}
	c.WriteString("budgets: {daily_usd: 100000}\nbackends:\n")
	for i, name := range []string{"a", "b"} {
		fmt.Fprintf(&c, "  %s: {url: \"http://%s\", protocol: openai, prices: {%s}}\n", name, s.backends[i], prices)
	}
	c.WriteString("splits:\n")
	for i := range v.otherSplits {
		fmt.Fprintf(&c, "  - {name: other-%d, match: {path_prefix: /v1/models/%04[1]d/}, %s}\n", i, weightedSplit)
	}
	fmt.Fprintf(&c, "  - {name: %s, match: {path_prefix: %s}, %s}\n", measuredSplit, chatPath, cmp.Or(v.strategy, weightedSplit))
	return c.String()
}
