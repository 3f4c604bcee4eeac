package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/turnout-gateway/turnout/internal/proxy"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

const usage = `"usage":{"prompt_tokens":100,"completion_tokens":10}`

func answering(t *testing.T, status int, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func TestEntitiesKeepTheirVariant(t *testing.T) {
	t.Parallel()
	const config = `"backends": {"b": {"url": %q}}, "splits": [{"name": "s", "sticky": true, "variants": [
		{"name": "a", "backend": "b", "weight": 1}, {"name": "b", "backend": "b", %s}]}]`
	url := serve(t, mirror)
	r := start(t, config, url, `"weight": 1`)
	variants := func() (names string) {
		for entity := range 40 {
			names += r.post("/", fmt.Sprintf(`{"user": %d}`, entity)).header.Get("X-Variant")
		}
		return names
	}
	first := variants()
	r.Publish(r.compile(config, url, `"weight": 0`))
	if again := variants(); again != first || !strings.Contains(first, "a") || !strings.Contains(first, "b") {
		t.Errorf("entities moved from %s to %s", first, again)
	}
	for i, p := range r.recorded(80) {
		if isNew := i < 40; p.Drawn != isNew || (p.Reason == split.ReasonSticky) == isNew || p.Odds.Of(p.Variant()) != 0.5 || string(p.Entity) != fmt.Sprint(i%40) {
			t.Fatalf("record %d: %+v", i, p)
		}
	}
	r.Publish(r.compile(config, url, `"weight": 1, "enabled": false`))
	if got := variants(); strings.Contains(got, "b") {
		t.Errorf("a disabled variant answered: %s", got)
	}
	r.post("/", "{}").want(t, 400, "header:X-Entity-Id, body:user")
}

func TestVariantChangesOnlyWhatItSets(t *testing.T) {
	t.Parallel()
	r := start(t, `"backends": {"b": {"url": %q, "headers": {"X-Team": "ours"}}}, "splits": [
		{"name": "s", "match": {"model": "old"}, "variants": [{"name": "v", "backend": "b", "model": "new", "path": "/m/2:predict"}]},
		{"name": "t", "variants": [{"name": "v", "backend": "b", "model": "new"}]}]`, serve(t, mirror))
	for _, padding := range []string{"", strings.Repeat("x", 100_000)} {
		body := `{ "n": 1.0, "model": "old", "p": "` + padding + `" }`
		for encoding, sent := range map[string]string{"identity": body, "gzip": zipped(body)} {
			got := r.post("/m/1:predict?q", sent, "Content-Encoding", encoding, "X-Team", "theirs").seen(t)
			if string(got.Body) != strings.Replace(body, "old", "new", 1) || got.Target != "/m/2:predict?q" ||
				got.Header.Get("Content-Encoding") != "" || fmt.Sprint(got.Header["X-Team"]) != "[ours]" {
				t.Errorf("%s: the backend got %s %v %.80s", encoding, got.Target, got.Header, got.Body)
			}
		}
	}
	r.post("/", "a,b").want(t, 400, "JSON")
	r.recorded(4)
}

func TestFallback(t *testing.T) {
	t.Parallel()
	control := answering(t, 200, "{"+usage+"}")
	for name, c := range map[string]struct {
		url, variant string
		status       int
		failure      split.Failure
	}{
		"500":     {answering(t, 500, ""), "control", 200, split.BadStatus},
		"429":     {answering(t, 429, ""), "control", 200, split.BadStatus},
		"no port": {fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t)), "control", 200, split.NoConnection},
		"400":     {answering(t, 400, ""), "candidate", 400, split.BadStatus},
		"cut":     {saying(t, chunkedHead+chunk(token)), "candidate", 200, split.CutShort},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, `"backends": {"a": {"url": %q, "prices": {"m": {"input": 2, "output": 8}}}, "b": {"url": %q}},
				"splits": [{"name": "s", "fallback": true, "variants": [
				{"name": "control", "backend": "a", "weight": 0}, {"name": "candidate", "backend": "b", "model": "n", "weight": 1}]}]`, control, c.url)
			if a := r.post("/", `{"model": "m"}`); a.status != c.status || a.header.Get("X-Variant") != c.variant {
				t.Errorf("got %d from %s", a.status, a.header.Get("X-Variant"))
			}
			p := r.wantOutcome(split.Error, c.failure)
			if fellBack := c.variant == "control"; p.Variant() != "candidate" || p.FellBack() != fellBack || (p.Cost == 280e-6) != fellBack {
				t.Errorf("recorded %+v", p)
			}
		})
	}
}

func TestStreamUsageIsCountedAndHidden(t *testing.T) {
	t.Parallel()
	r := llm(t, serve(t, func(w http.ResponseWriter, q *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, token)
		if strings.Contains(string(must(io.ReadAll(q.Body))), `"include_usage":true`) {
			_, _ = io.WriteString(w, `data: {"choices":[],`+usage+"}\n\n")
		}
		_, _ = io.WriteString(w, done)
	}), `, "prices": {"*": {"input": 2, "output": 8}}`)
	if a := r.post(chatPath, `{"model": "m", "stream": true}`); a.err != nil || a.body != token+done {
		t.Errorf("got %q, %v", a.body, a.err)
	}
	if p := r.wantOutcome(split.Success, 0); p.Usage != (split.Usage{Known: true, Input: 100, Output: 10}) || p.Cost != 280e-6 || p.FirstToken < p.FirstByte {
		t.Errorf("recorded %+v", p)
	}
}

func TestAnswerIsValidatedAndRead(t *testing.T) {
	t.Parallel()
	r := start(t, `"backends": {"b": {"url": %q}}, "splits": [{"name": "s", "schema": {"required": ["y"]}, "record_bodies": true,
		"prediction": "body:y.0", "confidence": "body:p", "variants": [{"name": "v", "backend": "b"}]}]`,
		serve(t, func(w http.ResponseWriter, q *http.Request) { _, _ = w.Write(must(io.ReadAll(q.Body))) }))
	const good, bad = `{"y": [7], "p": 0.9}`, `{"z": 1}`
	r.post("/", good).want(t, 200, good)
	r.post("/", bad).want(t, 200, bad)
	records := r.recorded(2)
	if p := records[0]; p.Outcome != split.Success || string(p.Answer) != "7" || p.Confidence != 0.9 || string(p.Request) != good || string(p.Response) != good {
		t.Errorf("recorded %+v", p)
	}
	if p := records[1]; p.Failure != split.InvalidAnswer || p.Answer != nil || p.ConfidenceKnown {
		t.Errorf("recorded %+v", p)
	}
}

func TestConversationsAreNotScattered(t *testing.T) {
	t.Parallel()
	const config = `"backends": {"a": {"url": %q}, "b": {"url": %q}}, "splits": [{"name": "s", "sticky": %t, "variants": [
		{"name": "a", "backend": "a"}, {"name": "b", "backend": "b"}]}]`
	const body = `{"user": "ann", "previous_response_id": "resp_1"}`
	a, b := serve(t, mirror), serve(t, mirror)
	start(t, config, a, b, false).post("/v1/responses", body).want(t, 400, "make it sticky")
	start(t, config, a, b, true).post("/v1/responses", body).want(t, 200, "")
	start(t, config, a, a, false).post("/v1/responses", body).want(t, 200, "")
	start(t, config, a, a+"/other", false).post("/v1/responses", body).want(t, 400, "make it sticky")
	for _, account := range []string{`"api_key": "k"`, `"headers": {"OpenAI-Project": "p"}`} {
		start(t, strings.Replace(config, `"b": {`, `"b": {`+account+", ", 1), a, a, false).post("/v1/responses", body).want(t, 400, "make it sticky")
	}
}

func TestShadowIsPairedAndNeverWaitedFor(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r := start(t, `"backends": {"live": {"url": %q}, "shadow": {"url": %q}}, "splits": [{"name": "s", "prediction": "body:y",
		"judge": {"sample": 1}, "variants": [{"name": "a", "backend": "live"}, {"name": "b", "backend": "shadow", "shadow": 1}]}]`,
		answering(t, 200, `{"y": 7}`), serve(t, func(w http.ResponseWriter, q *http.Request) {
			body := must(io.ReadAll(q.Body))
			<-release
			_, _ = w.Write(body)
		}))
	const calls, copies = 260, 256
	for i := range calls {
		r.post("/", fmt.Sprintf(`{"y": %d.0}`, i)).want(t, 200, `{"y": 7}`)
	}
	close(release)
	agreed := 0
	for _, p := range r.recorded(calls + copies) {
		if shadow := p.Reason == split.ReasonShadow; shadow != (p.ShadowOf.Seq > 0) || shadow != (p.Agreement != 0) || shadow != (p.Variant() == "b") {
			t.Fatalf("recorded %+v", p)
		}
		if p.Agreement == split.Agrees {
			agreed++
		}
	}
	if overCap, _ := r.SkippedShadows(); agreed != 1 || overCap != calls-copies || len(r.samples) != calls+copies {
		t.Errorf("%d agreed, %d were skipped and %d sampled", agreed, overCap, len(r.samples))
	}
}

func TestAStalledShadowLeavesRoomForAnother(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r := start(t, `"backends": {"quick": {"url": %q}, "stalled": {"url": %q}}, "splits": [
		{"name": "s", "match": {"path_prefix": "/s"}, "variants": [{"name": "a", "backend": "quick"}, {"name": "b", "backend": "stalled", "shadow": 1}]},
		{"name": "t", "variants": [{"name": "a", "backend": "quick"}, {"name": "b", "backend": "quick", "shadow": 1}]}]`,
		answering(t, 200, "{}"), serve(t, func(http.ResponseWriter, *http.Request) { <-release }))
	const copies = 256
	for range copies + 1 {
		r.post("/s", "{}").want(t, 200, "{}")
	}
	r.post("/t", "{}").want(t, 200, "{}")
	close(release)
	r.recorded(2*copies + 1 + 2)
	if overCap, _ := r.SkippedShadows(); overCap != 1 {
		t.Errorf("%d copies were skipped", overCap)
	}
}

func TestCompressedBodiesTakeOnlyTheRoomTheyNeed(t *testing.T) {
	t.Parallel()
	r := start(t, `"MaxBody": 1000000000, "MaxHeld": 1000000000, "backends": {"b": {"url": %q}},
		"splits": [{"name": "s", "variants": [{"name": "v", "backend": "b", "model": "new"}]}]`, answering(t, 200, "{}"))
	body := zipped(`{"model": "old", "p": "` + strings.Repeat("x", 1<<20) + `"}`)
	var burst sync.WaitGroup
	for range 20 {
		burst.Go(func() { r.post("/", body, "Content-Encoding", "gzip").want(t, 200, "{}") })
	}
	burst.Wait()
}

func TestBudgetBoundsATrialAndFailsNoRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, "127.0.0.1:0", nil)
	table := r.compile(`"backends": {"b": {"url": %q, "protocol": "openai", "prices": {"*": {"input": 0, "output": 10000}}}}, "splits": [
		{"name": "s", "variants": [{"name": "trial", "backend": "b", "set": {"max_tokens": 10}}]},
		{"name": "s", "variants": [{"name": "before", "backend": "b"}]}]`, answering(t, 200, "{"+usage+"}"))
	r.purse.left = 1.05 // ten requests
	table.Routes[0].Purse, table.Routes[0].Otherwise = r.purse, table.Routes[1]
	table.Routes = table.Routes[:1]
	r.Publish(table)
	r.post(chatPath, "not JSON").want(t, 200, usage)
	var burst sync.WaitGroup
	for range 50 {
		burst.Go(func() { r.post(chatPath, "{}") })
	}
	burst.Wait()
	tried := 0
	for _, p := range r.recorded(51) {
		if p.Variant() == "trial" {
			tried++
		}
		if p.Outcome != split.Success {
			t.Errorf("recorded %+v", p)
		}
	}
	if tried != 10 || math.Abs(r.purse.left-0.05) > 1e-9 {
		t.Errorf("%d requests were tried, leaving $%g", tried, r.purse.left)
	}
}

func TestStoppedSplitCountsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "127.0.0.1:0", nil)
	table := r.compile(`"backends": {"b": {"url": %q}}, "splits": [{"name": "s", "sticky": true, "variants": [
		{"name": "a", "backend": "b", "weight": 0}, {"name": "b", "backend": "b", "weight": 1}]}]`, serve(t, mirror))
	catalog := &split.Catalog{Backends: map[string]*split.Backend{"b": table.Backends["b"].Spec}}
	table.Routes[0] = must(routing.Compile(routing.Input{Spec: table.Routes[0].Spec, Stopped: true}, catalog))
	r.Publish(table)
	if h := r.post("/", "").want(t, 200, "").header; h.Get("X-Variant") != "a" || h.Get("X-Prediction-Id") != "" {
		t.Errorf("got %v", h)
	}
	r.recorded(0)
}

func TestPredictAndExplain(t *testing.T) {
	t.Parallel()
	r := start(t, `"backends": {"b": {"url": %q, "protocol": "openai"}}, "splits": [{"name": "s", "sticky": true, "variants": [
		{"name": "a", "backend": "b", "weight": 1, "model": "m"}, {"name": "b", "backend": "b", "weight": 0}]}]`, serve(t, mirror))
	call := proxy.Call{SplitID: "s", Entity: "ann", Body: []byte("{}")}
	for range 2 {
		if e := must(r.Explain(t.Context(), call)); e.Variant != "a" || e.Pinned || !e.Certain {
			t.Errorf("before a request: %+v", e)
		}
	}
	a := must(r.Predict(t.Context(), call))
	if got := (answer{status: a.Status, body: string(a.Body)}).seen(t); got.Target != chatPath || string(got.Body) != `{"model":"m"}` || a.PredictionID != "1" {
		t.Errorf("the backend got %s %s for %s", got.Target, got.Body, a.PredictionID)
	}
	forced := call
	forced.Variant = "b"
	if a := must(r.Predict(t.Context(), forced)); a.Variant != "b" || r.recorded(2)[1].Reason != split.ReasonForced {
		t.Errorf("forced: %+v", a)
	}
	if e := must(r.Explain(t.Context(), call)); e.Variant != "a" || !e.Pinned {
		t.Errorf("after a request: %+v", e)
	}
	for _, bad := range []proxy.Call{{Path: "/a\r\nX: 1"}, {Path: "/../a"}, {Headers: map[string]string{"X": "1\r\nY: 2"}}, {Variant: "c"}} {
		bad.SplitID, bad.Entity = "s", "ann"
		_, err := r.Predict(t.Context(), bad)
		if refusal, ok := errors.AsType[*proxy.Refusal](err); !ok || refusal.Status != 400 {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}

func TestAnOpenStreamHoldsNoRequestBody(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r := start(t, `"MaxHeld": 40000, "backends": {"b": {"url": %q, "protocol": "openai", "prices": {"dear": {"input": 2, "output": 8}}}},
		"splits": [{"name": "s", "sticky": true, "variants": [{"name": "v", "backend": "b"}]}]`,
		serve(t, func(w http.ResponseWriter, q *http.Request) {
			first := strings.Contains(string(must(io.ReadAll(q.Body))), "dear")
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Trailer", "X-Notes")
			_, _ = io.WriteString(w, token)
			if w.(http.Flusher).Flush(); first {
				<-release
			}
			_, _ = io.WriteString(w, `data: {"choices":[],`+usage+"}\n\n"+done)
			w.Header().Set("X-Notes", strings.Repeat("n", 3000)) // more than a stream's buffer takes
		}))
	body := func(model, user string) string {
		return fmt.Sprintf(`{"model": %q, "user": %q, "prompt": %q}`, model, user, strings.Repeat("x", 20_000))
	}
	open, err := http.DefaultClient.Do(r.request(http.MethodPost, chatPath, body("dear", "u-1"))) //nolint:bodyclose // read closes it
	r.post(chatPath, body("free", "u-2")).want(t, 200, done)                                      // into the same buffer
	close(release)
	read(open, err).want(t, 200, done)
	costs := map[string]float64{}
	for _, p := range r.recorded(2) {
		costs[string(p.Entity)] = p.Cost
	}
	if cost, found := costs["u-2"]; !found || cost != 0 || costs["u-1"] != 280e-6 {
		t.Errorf("recorded the costs %v", costs)
	}
}
