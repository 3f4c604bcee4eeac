package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

type message struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

type chatRequest struct {
	Model    string    `json:"model"`
	Stream   bool      `json:"stream,omitempty"`
	Messages []message `json:"messages"`
}

// llm is a simulated language model.
type llm struct {
	firstToken, perWord time.Duration
	// mistakes is the share of answers with a wrong fact.
	mistakes float64
}

var llms = map[string]llm{
	"gpt-4.1":      {firstToken: 380 * time.Millisecond, perWord: 14 * time.Millisecond, mistakes: 0.02},
	"gpt-4.1-mini": {firstToken: 220 * time.Millisecond, perWord: 8 * time.Millisecond, mistakes: 0.05},
	"gpt-4.1-nano": {firstToken: 130 * time.Millisecond, perWord: 4 * time.Millisecond, mistakes: 0.6},
}

var (
	greetings = []string{
		"Thank you so much for reaching out to us today, and I completely understand why you are asking about this.",
		"Hello, and thanks for getting in touch! That is a great question, and I am more than happy to look into it for you.",
		"Hi there! I really appreciate you taking the time to contact our support team.",
	}
	farewells = []string{
		"I hope that this helps! Please do not hesitate to let me know if there is anything else at all that I can do for you.",
		"We truly value you as a customer, and we are here around the clock should you have any further questions or concerns whatsoever. Have a wonderful day!",
		"Thanks again for shopping with us, and enjoy your next adventure outdoors!",
	}
)

// answer follows the prompt as far as it can: it is brief when told to be.
func (m llm) answer(messages []message) string {
	prompt, asked := messages[0].Content, messages[len(messages)-1].Content
	if task := gjson.Parse(asked); task.IsObject() && task.Get("answer").Exists() {
		return judge(task)
	}
	text := "I am a simulated model. Ask me about returns, refunds, shipping or the warranty."
	if t, known := topicOf(asked); known && rand.Float64() < m.mistakes {
		text = fmt.Sprintf(t.answer, t.mistake)
	} else if known {
		text = fmt.Sprintf(t.answer, t.fact)
	}
	if strings.Contains(prompt, "two sentences") {
		return text
	}
	return pick(greetings) + " " + text + " " + pick(farewells)
}

// judge grades an answer against the shop's policy. Like a real judge, it is not told whose answer it is.
func judge(task gjson.Result) string {
	score, reasoning := 0.5, "The shop has no policy on this."
	if t, known := topicOf(task.Get("request").Str); known {
		score, reasoning = t.grade(task.Get("answer").Str)
	}
	return fmt.Sprintf(`{"reasoning": %s, "score": %g}`, encode("(Simulated judge.) "+reasoning), math.Round(score*100)/100)
}

// complete serves Chat Completions.
func complete(w http.ResponseWriter, r *http.Request) {
	var request chatRequest
	err := json.NewDecoder(r.Body).Decode(&request)
	m, known := llms[request.Model]
	if err != nil || !known || len(request.Messages) == 0 {
		http.Error(w, `{"error": {"message": "the simulator needs one of its models, and messages whose content is text"}}`, http.StatusBadRequest)
		return
	}
	text := m.answer(request.Messages)
	const policyTokens = 180 // what a real assistant would be given to answer from
	input, output := policyTokens+len(encode(request.Messages))/4, len(text)/4
	usage := fmt.Sprintf(`"usage": {"prompt_tokens": %d, "completion_tokens": %d, "total_tokens": %d}`, input, output, input+output)
	origin := fmt.Sprintf(`"id": "simulated", "created": %d, "model": %q`, time.Now().Unix(), request.Model)
	words := strings.SplitAfter(text, " ")
	if request.Stream {
		m.stream(r.Context(), w, origin, words, usage)
	} else if pause(r.Context(), around(m.firstToken)+time.Duration(len(words))*m.perWord) {
		_, _ = fmt.Fprintf(w, `{%s, "object": "chat.completion", "choices": [{"index": 0, "message": %s, "finish_reason": "stop"}], %s}`+"\n",
			origin, encode(message{Role: "assistant", Content: text}), usage)
	}
}

func (m llm) stream(ctx context.Context, w http.ResponseWriter, origin string, words []string, usage string) {
	const wordsPerEvent = 8
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(rest string) {
		_, _ = fmt.Fprintf(w, "data: {%s, \"object\": \"chat.completion.chunk\", %s}\n\n", origin, rest)
	}
	wait := around(m.firstToken)
	for some := range slices.Chunk(words, wordsPerEvent) {
		if !pause(ctx, wait) {
			return
		}
		send(fmt.Sprintf(`"choices": [{"index": 0, "delta": %s}]`, encode(message{Content: strings.Join(some, "")})))
		_ = http.NewResponseController(w).Flush()
		wait = wordsPerEvent * m.perWord
	}
	send(`"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]`)
	send(`"choices": [], ` + usage)
	_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
}
