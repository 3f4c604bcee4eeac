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
}

const (
	twoVariants   = "variants: [{name: a, backend: a}, {name: b, backend: b}]"
	weightedSplit = "sticky: true, strategy: weighted, variants: [{name: a, backend: a, weight: 90}, {name: b, backend: b, weight: 10}]"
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
	c.WriteString("backends:\n")
	for i, name := range []string{"a", "b"} {
		fmt.Fprintf(&c, "  %s: {url: \"http://%s\", protocol: openai, prices: {gpt-4.1: {input: 2, output: 8}, gpt-4.1-mini: {input: 0.4, output: 1.6}}}\n",
			name, s.backends[i])
	}
	c.WriteString("splits:\n")
	for i := range v.otherSplits {
		fmt.Fprintf(&c, "  - {name: other-%d, match: {path_prefix: /v1/models/%04[1]d/}, %s}\n", i, weightedSplit)
	}
	fmt.Fprintf(&c, "  - {name: %s, match: {path_prefix: %s}, %s}\n", measuredSplit, chatPath, cmp.Or(v.strategy, weightedSplit))
	return c.String()
}

func manyVariants(n int) string {
	variants := make([]string, n)
	for i := range variants {
		variants[i] = fmt.Sprintf("{name: v%d, backend: %c, weight: %d}", i, "ab"[i%2], i+1)
	}
	return "sticky: true, strategy: weighted, variants: [" + strings.Join(variants, ", ") + "]"
}

// strategyPeers are the gateway under each strategy but weighted.
func strategyPeers() (peers []peer) {
	add := func(name, strategy string) {
		peers = append(peers, gatewayPeer(name, gatewayVariation{strategy: strategy + ", " + twoVariants}))
	}
	add("uniform", "sticky: true, strategy: uniform")
	rules := make([]string, 10)
	for i := range rules {
		rules[i] = fmt.Sprintf(`{feature: "body:temperature", operator: greater_than, value: %d, variant: b}`, 10-i)
	}
	add("10-rules", "strategy: rules, rules: ["+strings.Join(rules, ", ")+"]")
	add("canary", "sticky: true, strategy: canary, canary: {stages: [10, 100], bake: 1h}")
	for _, algorithm := range []string{"epsilon_greedy", "thompson_sampling", "ucb1"} {
		add(algorithm, "strategy: bandit, bandit: {reward_metric: success, algorithm: "+algorithm+"}")
	}
	add("linucb", `strategy: bandit, bandit: {reward_metric: success, algorithm: linucb, context_features: ["body:temperature"]}`)
	return peers
}
