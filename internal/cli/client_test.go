package cli

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

const oneSplit = "splits: [{name: s, variants: [{name: a, backend: up}, {name: b, backend: up, path: /b}]}]"

// through returns a terminal that reaches the gateway by way of front.
func (term terminal) through(front http.HandlerFunc) terminal {
	server := httptest.NewServer(front)
	term.t.Cleanup(server.Close)
	term.admin = server.URL
	return term
}

func TestARedirectCannotTurnAChangeIntoARead(t *testing.T) {
	t.Parallel()
	direct, _ := startTerminal(t, oneSplit)
	redirected := func(status int) terminal {
		return direct.through(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, direct.admin+r.URL.RequestURI(), status)
		})
	}
	moved := redirected(http.StatusMovedPermanently)
	moved.succeeds("splits get s", "Status: running")
	moved.fails("splits delete s", "redirects to "+direct.admin)
	moved.fails("splits update s --name t", "redirects to "+direct.admin)
	redirected(http.StatusPermanentRedirect).succeeds("splits update s --name t", "Split: t")
}

func TestWatchesOutlastALoadBalancersErrors(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ watch, end, says string }{
		{"experiments watch e", "/experiments/e/conclude", "completed"},
		{"canary watch s", "/splits/s/canary/promote", "promoted to 100%"},
	} {
		direct, g := startTerminal(t, strings.Replace(oneSplit, "variants:", "canary: {stages: [5, 100]}, experiments: [{name: e}], variants:", 1))
		target, err := url.Parse(direct.admin)
		if err != nil {
			t.Fatal(err)
		}
		var calls atomic.Int64
		direct.through(func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) != 2 {
				httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
				return
			}
			g.Admin(http.MethodPost, c.end, "")
			w.WriteHeader(http.StatusBadGateway)
		}).succeeds(c.watch+" --interval 1ms", c.says)
	}
}

func TestUsersJSONArrivesAsWritten(t *testing.T) {
	t.Parallel()
	term, g := startTerminal(t, "splits: [{name: s, variants: [{name: only, backend: up}]}]")
	term.succeeds("proposals create greeting <b>R&D</b> plain --hypothesis bolder", `Variant A: "<b>R&D</b>"`)
	term.succeeds("proposals list --search <b>r&d", "greeting")

	id := g.Send("/", "{}").PredictionID()
	term.succeeds("feedback send " + id + " --label R&D")
	g.Await("/predictions/"+id, "label", "R&D")
	term.succeeds("predictions get "+id, `Label: "R&D"`)
}
