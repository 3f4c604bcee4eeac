package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAmbiguousRequestsReachNoBackend(t *testing.T) {
	t.Parallel()
	r := plain(t, serve(t, func(_ http.ResponseWriter, q *http.Request) { t.Errorf("the backend got %s", q.RequestURI) }))
	const post = "POST / HTTP/1.1\r\nHost: localhost\r\n"
	requests := map[string]string{
		post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n": "ambiguous_framing",
		post + "Transfer-Encoding: identity\r\n\r\n":                              "ambiguous_framing",
		post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab":                 "malformed_request",
		post + "Content-Length: -1\r\n\r\n":                                       "malformed_request",
		post + "Content Length: 1\r\n\r\n":                                        "malformed_request",
		post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n":                "malformed_request",
		post + "Transfer-Encoding: chunked\r\n\r\nzz\r\n":                         "incomplete_body",
		"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n":                 "invalid_path",
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n":                                        "error",
	}
	for _, path := range []string{"/a/../b", "/a/.", "/a/%2e%2E/b", "/a%2f..%2fb", `/a/..\b`, "/a/..;x/b"} {
		requests["GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n"] = "invalid_path"
	}
	for request, code := range requests {
		if a := r.dial(request).answer(); a.status != 400 || !strings.Contains(a.body, code) {
			t.Errorf("%q: got %d %s, want 400 %s", request, a.status, a.body, code)
		}
	}
	r.recorded(0)
}

func TestLimitsRefuseAndRecover(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}), make(chan struct{})
	r := start(t, `"MaxBody": 1000000, "MaxHeld": 1500000, `+oneVariant, fmt.Sprintf(`"url": %q`, serve(t, func(_ http.ResponseWriter, q *http.Request) {
		if q.URL.Path == "/hold" {
			close(arrived)
			<-release
		}
	})))
	limit := strings.Repeat("x", 1_000_000)
	r.post("/", limit+"x").want(t, 413, "1000000 bytes")
	unsized := r.request(http.MethodPost, "/", limit+"x")
	unsized.ContentLength = -1
	r.do(unsized).want(t, 413, "body_too_large")
	r.dial("POST / HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 1000001\r\n\r\n").answer().want(t, 413, "body_too_large")
	r.post("/", "", "X-Large", limit[:50<<10]).want(t, 431, "headers_too_large")

	held := make(chan answer)
	go func() { held <- r.post("/hold", limit) }()
	<-arrived
	r.post("/", limit).want(t, 503, "too_many_bodies")
	r.post("/", "small").want(t, 200, "")
	close(release)
	(<-held).want(t, 200, "")
	r.recorded(2)
}

func TestClientKeys(t *testing.T) {
	t.Parallel()
	r := start(t, `"ClientKeys": ["ours"], "AdminTokens": ["admins"], `+oneVariant, fmt.Sprintf(`"url": %q`, serve(t, mirror)))
	for _, path := range []string{"/", "/_gateway/feedback"} {
		r.post(path, "{}").want(t, 401, "invalid_api_key")
		r.post(path, "{}", "Authorization", "Bearer admins").want(t, 401, "invalid_api_key")
	}
	for name, value := range map[string]string{"Authorization": "bearer ours", "X-Api-Key": "ours", "Api-Key": "ours"} {
		a := r.post("/", "", name, value, "X-Auth-Token", "admins", "X-Goog-Api-Key", "theirs")
		if got := a.seen(t).Header; got.Get(name) != "" || got.Get("X-Auth-Token") != "" || got.Get("X-Goog-Api-Key") != "theirs" {
			t.Errorf("with a key in %s, the backend got %v", name, got)
		}
	}
}

func TestCredentialsGoOnlyWhereTheClientMeant(t *testing.T) {
	t.Parallel()
	home, away := serve(t, mirror), serve(t, mirror)
	r := newRig(t, "127.0.0.1:0", nil)
	for name, c := range map[string]struct {
		url, controlKeys, keys string
		passed                 bool
		authorization          string
	}{
		"the control's origin":  {home, "", "", true, "Bearer mine"},
		"another origin":        {away, "", "", false, ""},
		"a control with a key":  {home, `, "api_key": "k"`, "", false, ""},
		"a key of its own":      {home, "", `, "api_key": "k"`, false, "Bearer k"},
		"a key in its headers":  {home, "", `, "headers": {"api-key": "k"}`, false, ""},
		"told to be passed all": {away, "", `, "forward_credentials": true`, true, "Bearer mine"},
	} {
		r.Publish(r.compile(`"backends": {"a": {"url": %q %s}, "b": {"url": %q %s}}, "splits": [{"name": "s", "variants": [
			{"name": "control", "backend": "a", "weight": 0}, {"name": "candidate", "backend": "b", "weight": 1}]}]`, home, c.controlKeys, c.url, c.keys))
		a := r.post("/models/m:generateContent?key=mine&api_key=mine&n=1", "", "Authorization", "Bearer mine", "Cookie", "mine", "X-Api-Key", "mine")
		got := a.seen(t)
		if n := strings.Count(a.body, "mine"); (n == 5) != c.passed || (n == 0) == c.passed || got.Header.Get("Authorization") != c.authorization || !strings.HasSuffix(got.Target, "n=1") {
			t.Errorf("%s got %s %v", name, got.Target, got.Header)
		}
	}
}

func TestWebPagesCannotDriveThePort(t *testing.T) {
	t.Parallel()
	r := start(t, `"AllowedOrigins": ["https://app.test"], "AllowedHosts": ["Gateway.test"], `+oneVariant, fmt.Sprintf(`"url": %q`, serve(t, mirror)))
	for _, c := range []struct {
		status  int
		headers []string
	}{
		{403, []string{"Origin", "https://evil.test"}},
		{403, []string{"Origin", "null"}},
		{403, []string{"Origin", "http://localhost:1"}},
		{403, []string{"Sec-Fetch-Site", "cross-site"}},
		{403, []string{"Host", "evil.test"}},
		{403, []string{"Host", "evil.test", "Origin", "http://evil.test"}},
		{200, []string{"Origin", "https://app.test", "Sec-Fetch-Site", "cross-site"}},
		{200, []string{"Origin", "http://" + r.address}},
		{200, []string{"Host", "gateway.test:8080"}},
	} {
		if a := r.post("/", "{}", c.headers...); a.status != c.status {
			t.Errorf("%v: got %d, want %d", c.headers, a.status, c.status)
		}
	}
}

func TestAnAllowedPageCanCallAndReadTheAnswer(t *testing.T) {
	t.Parallel()
	const page, allowOrigin = "https://app.test", "Access-Control-Allow-Origin"
	r := start(t, `"AllowedOrigins": [%q], "ClientKeys": ["key"], "backends": {"b": {"url": %q}},
		"splits": [{"name": "s", "sticky": true, "variants": [{"name": "v", "backend": "b"}]}]`,
		page, serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(allowOrigin, "*") }))
	preflight := func(path, origin string) answer {
		return r.do(r.request(http.MethodOptions, path, "", "Origin", origin,
			"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "x-api-key,x-entity-id"))
	}
	for _, path := range []string{"/", "/_gateway/feedback"} {
		h := preflight(path, page).want(t, http.StatusNoContent, "").header
		if h.Get(allowOrigin) != page || h.Get("Access-Control-Allow-Methods") != "POST" || h.Get("Access-Control-Allow-Headers") != "x-api-key,x-entity-id" {
			t.Errorf("the preflight of %s got %v", path, h)
		}
		if h := preflight(path, "https://other.test").want(t, http.StatusUnauthorized, "").header; h.Get(allowOrigin) != "" {
			t.Errorf("another page's preflight of %s got %v", path, h)
		}
		for key, status := range map[string]int{"key": http.StatusOK, "wrong": http.StatusUnauthorized} {
			h := r.post(path, "{}", "Origin", page, "X-Api-Key", key, "X-Entity-Id", "u").want(t, status, "").header
			if strings.Join(h.Values(allowOrigin), ",") != page || h.Get("Access-Control-Expose-Headers") != "*" || h.Get("Vary") != "Origin" {
				t.Errorf("%s with the key %q got %v", path, key, h)
			}
		}
	}
	r.recorded(1)
}

func TestOwnPrefixIsNeverForwarded(t *testing.T) {
	t.Parallel()
	r := plain(t, serve(t, mirror))
	r.post("/_gateway/feedback", zipped(`{"reward":1}`), "Content-Encoding", "gzip").want(t, 200, `{"reward":1}`)
	r.do(r.request(http.MethodGet, "/_gateway/feedback", "")).want(t, 405, "method_not_allowed")
	r.post("//%5fgateway/other", "").want(t, 404, "not_found")
	r.recorded(0)
}
