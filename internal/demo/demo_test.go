package demo

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

type terminal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *terminal) say(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(&t.text, format+"\n", args...)
}

func (t *terminal) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (t *terminal) await(tb testing.TB, pattern string) (match []string) {
	tb.Helper()
	testenv.Eventually(tb, "the demo says "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(t.String())
		return match != nil
	})
	return match
}

// The stories that take longer are timed by `go run ./bench demo`.
func TestTheDemoRunsOnTakenPortsAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()

	var out terminal
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		address := taken.Addr().String()
		ended <- Run(ctx, Options{Listen: address, AdminListen: address, Say: out.say, Log: slog.New(slog.DiscardHandler)})
	}()
	defer func() {
		stop()
		if err := <-ended; err != nil {
			t.Errorf("the demo ended with %v", err)
		}
		if left, _ := os.ReadDir(temp); len(left) > 0 || strings.Contains(out.String(), "This story stopped") || t.Failed() {
			t.Errorf("the demo left %v, and said:\n%s", left, &out)
		}
	}()

	printed := out.await(t, `(?s)Dashboard +(\S+).*curl -i (\S+) -H 'X-Entity-Id: ([\w-]+)'.* -d '([^']+)'`)
	s := newStage("", printed[1], nil)
	defer s.client.CloseIdleConnections()
	r, err := s.call(ctx, http.MethodPost, printed[2], printed[3], []byte(printed[4]))
	if err != nil || r.predictionID == "" || !strings.Contains(r.get("choices.0.message.content").Str, "label") {
		t.Errorf("the curl line got %s, %v", r.body, err)
	}
	out.await(t, `comparison.* concise is better`)
	for path, figure := range map[string]string{
		"fraud-score/metrics":     "variants.v13.fallbacks",
		"search-ranker/metrics":   "variants.distilled.successes",
		"order-assistant/metrics": "total.judged_rewards",
		"recommendations/metrics": "variants.two-tower.rewards",
		"support-chat/metrics":    "variants.concise.reward_mean",
		"ticket-triage/metrics":   "variants.keywords.accuracy",
		"ticket-triage/shadows":   "items.0.agreement",
	} {
		testenv.Eventually(t, path+" shows "+figure, func() bool {
			r, _ := s.api(ctx, http.MethodGet, "/splits/"+path, nil)
			return r.get(figure).Num > 0
		})
	}
	if _, err := s.api(ctx, http.MethodPost, "/splits/search-ranker/stop?reason=a+visitor+tried+it", nil); err != nil {
		t.Fatal(err)
	}
	out.await(t, `search-ranker .*a visitor tried it`)
}

func TestTheDemoStaysOnLoopback(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if err := Run(ctx, Options{Listen: anyPort, AdminListen: "9090"}); err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Errorf("got %v", err)
	}
}

func TestTheJudgeReadsTheAnswer(t *testing.T) {
	for _, topic := range topics {
		grade := func(m llm, prompt string) float64 {
			answer := m.answer([]message{{Content: prompt}, {Content: topic.question}})
			task := encode(map[string]string{"request": topic.question, "answer": answer})
			return gjson.Get(llm{}.answer([]message{{Content: "Grade it."}, {Content: string(task)}}), "score").Num
		}
		brief, wordy, wrong := grade(llm{}, "Use two sentences."), grade(llm{}, "Be thorough."), grade(llm{mistakes: 1}, "Use two sentences.")
		if brief <= wordy || wordy <= wrong {
			t.Errorf("%q: brief %v, wordy %v, wrong %v", topic.question, brief, wordy, wrong)
		}
		if found, _ := topicOf(topic.question); found != topic {
			t.Errorf("%q is taken for %q", topic.question, found.question)
		}
	}
}
