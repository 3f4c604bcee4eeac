package control_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func TestAnnouncementOutlivesARestart(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	var heard atomic.Pointer[string]
	status.Store(http.StatusServiceUnavailable)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(int(status.Load()))
		if gjson.GetBytes(body, "reason").Str == "wrong answers" {
			heard.Store(new(string(body)))
		}
	}))
	defer receiver.Close()
	file := fmt.Sprintf("webhooks: [{url: %s/hush}]\n", receiver.URL) + twoBackends(t) + halfCanary
	g := apptest.Start(t, file)
	g.Admin("POST", "/splits/rollout/canary/rollback?reason=wrong+answers", "").Want(200)
	rollbackHeard := func() bool { return heard.Load() != nil }
	testenv.Eventually(t, "the first attempt", rollbackHeard)
	g.Stop()

	first := *heard.Swap(nil)
	status.Store(http.StatusGone)
	g.Restart(file)
	testenv.Eventually(t, "the attempt after the restart", rollbackHeard)
	if again := *heard.Load(); again != first || gjson.Get(again, "split").Str != "rollout" || gjson.Get(again, "id").Str == "" {
		t.Errorf("the message was %s and then %s", first, again)
	}
	testenv.Eventually(t, "the refusal is logged", func() bool { return strings.Contains(g.Logs(), "not delivered") })
	if strings.Contains(g.Logs(), "hush") {
		t.Error("the log shows the webhook's URL")
	}
}
