package app_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
)

func TestTheFeedbackSnippetsRewardTheirAnswers(t *testing.T) {
	t.Parallel()
	for snippet, programs := range map[string][]string{"feedback.sh": {"sh", "curl"}, "feedback.py": {"python3"}, "feedback.mjs": {"node"}} {
		t.Run(snippet, func(t *testing.T) {
			t.Parallel()
			for _, program := range programs {
				if _, err := exec.LookPath(program); err != nil {
					t.Skip(err)
				}
			}
			g := apptest.Start(t, fmt.Sprintf("backends: {llm: {url: %q}}\nsplits: [{name: chat, variants: [{name: only, backend: llm}]}]",
				apptest.Backend(t, `{"choices": [{"message": {"content": "A railway switch."}}]}`)))
			run := exec.CommandContext(t.Context(), programs[0], "../../examples/feedback/"+snippet)
			run.Env = append(os.Environ(), "GATEWAY_URL="+g.TrafficURL())
			if out, err := run.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			g.Await("/splits/chat/metrics", "total.reward_mean", "1")
		})
	}
}
