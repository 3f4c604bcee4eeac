package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// story is one thing that the demo shows. To add one, list it below and give
// it a split in config.yaml. Its outcome is never scripted: the simulated
// backends behave as they do, and the gateway draws its own conclusions.
type story struct {
	split, plot string
	// visit makes one request and gives its feedback, rate times a second. A
	// story that borrows the split and traffic of another has none.
	visit func(ctx context.Context, s *stage)
	rate  float64
	// follow, if set, acts through the admin API and tells what leaves no event.
	follow func(ctx context.Context, s *stage, split string) error
}

var stories = []story{
	{split: "fraud-score", plot: "a canary of a model that fails on some payments", rate: 30, visit: pay},
	{split: "search-ranker", plot: "a canary of a healthy model", rate: 70, visit: search},
	{split: "order-assistant", plot: "a canary of an LLM that is fast and wrong, graded by a live judge", rate: 20, visit: askAboutOrder},
	{split: "recommendations", plot: "a bandit over three recommenders", rate: 40, visit: browse, follow: followBandit},
	{split: "support-chat", plot: "an experiment with a shorter prompt", rate: 40, visit: askForHelp, follow: followExperiment},
	{split: "support-chat", plot: "an offline comparison of the same two prompts", follow: comparePrompts},
	{split: "email-replies", plot: "an agent's proposal of a cheaper model, which you may veto", rate: 25, visit: sendEmail, follow: propose},
	{split: "ticket-triage", plot: "a new classifier in the shadow of the old", rate: 20, visit: fileTicket, follow: followShadow},
}

func pay(ctx context.Context, s *stage) {
	s.ask(ctx, "/v1/models/fraud:predict", fmt.Appendf(nil, `{"instances": [{"amount": %.2f}]}`, 60*rand.ExpFloat64()))
}

func search(ctx context.Context, s *stage) {
	s.ask(ctx, "/v1/models/ranker:predict", fmt.Appendf(nil, `{"instances": [%q]}`, pick(products)))
}

// browse clicks on what is recommended, more often the closer it is to the product being viewed.
func browse(ctx context.Context, s *stage) {
	viewed := pick(products)
	r, ok := s.ask(ctx, "/v1/models/recommender:predict", fmt.Appendf(nil, `{"instances": [%q]}`, viewed))
	if !ok {
		return
	}
	chance := 0.12
	if r.get("predictions.0").Str == goesWith(viewed) {
		chance = 0.4
	}
	s.react(ctx, feedback{PredictionID: r.predictionID, Reward: coin(chance)})
}

func fileTicket(ctx context.Context, s *stage) {
	t := pick(topics)
	if r, ok := s.ask(ctx, "/v1/models/triage:predict", fmt.Appendf(nil, `{"instances": [%q]}`, t.question)); ok {
		s.react(ctx, feedback{PredictionID: r.predictionID, Label: t.team})
	}
}

const chatPath = "/v1/chat/completions"

func question(model string, t topic, stream bool) []byte {
	return encode(chatRequest{Model: model, Stream: stream, Messages: []message{{Role: "user", Content: t.question}}})
}

func askAboutOrder(ctx context.Context, s *stage) {
	s.ask(ctx, chatPath, question("order-assistant", pick(topics), false))
}

// sendEmail approves of a reply that is right.
func sendEmail(ctx context.Context, s *stage) {
	t := pick(topics)
	if r, ok := s.ask(ctx, chatPath, question("email-replies", t, false)); ok {
		score, _ := t.grade(r.get("choices.0.message.content").Str)
		s.react(ctx, feedback{PredictionID: r.predictionID, Reward: coin(score)})
	}
}

// askForHelp reads a streamed answer, and is likelier to approve of a right and short one.
func askForHelp(ctx context.Context, s *stage) {
	t := pick(topics)
	r, ok := s.ask(ctx, chatPath, question("support", t, true))
	if !ok {
		return
	}
	var answer strings.Builder
	for line := range strings.Lines(string(r.body)) {
		answer.WriteString(gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.delta.content").Str)
	}
	score, _ := t.grade(answer.String())
	s.react(ctx, feedback{PredictionID: r.predictionID, Reward: coin(0.9 * score)})
}

func followBandit(ctx context.Context, s *stage, split string) error {
	const leader = "variants.#(share>0.9)"
	r, err := s.await(ctx, "/splits/"+split, func(r reply) bool { return r.get(leader+".totals.rewards").Int() >= 500 })
	if err != nil {
		return err
	}
	best := r.get(leader)
	s.tell(split, "The bandit now gives %s %.0f%% of the traffic. It gets a click on %.0f%% of its requests.",
		best.Get("name").Str, 100*best.Get("share").Num, 100*best.Get("totals.reward_mean").Num)
	return nil
}

func followExperiment(ctx context.Context, s *stage, split string) error {
	if _, err := s.await(ctx, "/splits/"+split+"/experiments", func(r reply) bool { return r.get("items.0.status").Str == "completed" }); err != nil {
		return err
	}
	r, err := s.api(ctx, http.MethodGet, "/splits/"+split+"/metrics", nil)
	if err != nil {
		return err
	}
	before, after := r.get("variants.current"), r.get("variants.concise")
	s.tell(split, "The concise prompt costs $%.2f per 1,000 answers against $%.2f, with %.0f%% thumbs up against %.0f%%.",
		1000*after.Get("cost_usd_mean").Num, 1000*before.Get("cost_usd_mean").Num,
		100*after.Get("reward_mean").Num, 100*before.Get("reward_mean").Num)
	return nil
}

func comparePrompts(ctx context.Context, s *stage, split string) error {
	// With a dozen scenarios, one slip of the model would leave the verdict open.
	var scenarios []string
	for _, opening := range []string{"", "Hello! ", "Quick question: ", "Sorry to bother you. ", "Good morning. "} {
		for _, t := range topics {
			scenarios = append(scenarios, opening+t.question)
		}
	}
	_, err := s.api(ctx, http.MethodPost, "/comparisons", fmt.Appendf(nil, `{"split": %q, "parallelism": 30, "scenarios": %s}`, split, encode(scenarios)))
	return err
}

func followShadow(ctx context.Context, s *stage, split string) error {
	r, err := s.await(ctx, "/splits/"+split+"/shadows", func(r reply) bool { return r.get("items.0.requests").Int() >= 150 })
	if err != nil {
		return err
	}
	shadow := r.get("items.0")
	s.tell(split, "The shadow %s has had %d copies and agreed with the live answer on %.0f%%. No customer saw it.",
		shadow.Get("variant").Str, shadow.Get("requests").Int(), 100*shadow.Get("agreement").Num)
	return nil
}
