package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

func init() {
	register("features", "what each feature costs", func(b *bench) error {
		return errors.Join(b.runGroups(featureGroups()...), timeLongBodies(b))
	})
}

var rewriting = gatewayPeer("rewriting", gatewayVariation{strategy: "sticky: true, strategy: weighted, variants: [" +
	"{name: a, backend: a, weight: 90, model: gpt-4.1-mini, system_prompt: Answer in two sentences.}, " +
	"{name: b, backend: b, weight: 10, model: gpt-4.1-mini, system_prompt: Answer in one word.}]"})

func featureGroups() []group {
	const plain = "The first line is the headline's sticky 90/10 split."
	splits := func(n int) peer { return gatewayPeer(fmt.Sprint(n, "-splits"), gatewayVariation{otherSplits: n - 1}) }
	return []group{
		{"Strategies (`strategies`)", plain, againstFirst, []row{{name: "strategies", peers: append([]peer{plainGateway}, strategyPeers()...)}}},
		{"Many splits and variants (`many`)", plain + " The split that matches is the last.", againstFirst, []row{
			{name: "many", peers: []peer{plainGateway, splits(100), splits(1000), manyVariants(5), manyVariants(50)}},
		}},
		{"Rewriting, experiments, proposals and tracing (`extras`)", plain + " Rewriting sets the model and the system prompt.", againstFirst, []row{
			{name: "extras", thrice: true, peers: []peer{
				plainGateway, rewriting,
				gatewayPeer("experiment", gatewayVariation{prepare: func(b *bench, g *gateway) error {
					_, err := b.startExperiment(g)
					return err
				}}),
				gatewayPeer("proposal", gatewayVariation{strategy: "sticky: true, variants: [{name: a, backend: a}]", prepare: activateProposal}),
				gatewayPeer("tracing-1%", gatewayVariation{traced: 0.01}),
			}},
		}},
		{"Every request from a new entity", "The first line of each store has 10,000 returning entities.", againstFirst, []row{
			{name: "new-embedded", title: "Embedded store", duration: 2 * time.Second, peers: []peer{plainGateway, allNew(plainGateway)}},
			{name: "new-redis", title: "Redis", duration: 2 * time.Second, peers: []peer{redisGateway, allNew(redisGateway), allNew(nginxLua)}},
		}},
	}
}

func allNew(p peer) peer {
	p.name, p.newEntities = p.name+"-new", true
	return p
}

func manyVariants(n int) peer {
	variants := make([]string, n)
	for i := range variants {
		variants[i] = fmt.Sprintf("{name: v%d, backend: %c, weight: %d}", i, "ab"[i%2], i+1)
	}
	return gatewayPeer(fmt.Sprint(n, "-variants"), gatewayVariation{strategy: "sticky: true, strategy: weighted, variants: [" + strings.Join(variants, ", ") + "]"})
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

// startExperiment starts one on the measured split that never has the sample to end, and returns its id.
func (b *bench) startExperiment(g *gateway) (string, error) {
	created, err := b.api(g, http.MethodPost, "/splits/"+measuredSplit+"/experiments", `{"name": "endless", "min_sample_per_variant": 100000000}`)()
	id := gjson.GetBytes(created, "id").Str
	if err == nil {
		_, err = b.api(g, http.MethodPost, "/experiments/"+id+"/start", "")()
	}
	return id, err
}

func activateProposal(b *bench, g *gateway) error {
	answer, err := b.api(g, http.MethodPost, "/proposals", `{"split": "`+measuredSplit+`", "param": "temperature", "variant_a": 0.9, "variant_b": 0.1,
		"hypothesis": "Cooler is more exact", "max_cost_usd": 100000, "grace_period": "0s"}`)()
	for _, move := range []string{"start", "activate"} {
		if err == nil {
			answer, err = b.api(g, http.MethodPost, "/proposals/"+gjson.GetBytes(answer, "id").Str+"/"+move, "")()
		}
	}
	return err
}
