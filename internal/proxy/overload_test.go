package proxy_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

// stall is a backend that keeps each request to /slow until it is released.
type stall struct {
	url              string
	arrived, release chan struct{}
	answers          chan answer
	kept             int
}

func newStall(t *testing.T) *stall {
	s := &stall{arrived: make(chan struct{}), release: make(chan struct{}), answers: make(chan answer, 100)}
	s.url = serve(t, func(_ http.ResponseWriter, q *http.Request) {
		if strings.HasPrefix(q.URL.Path, "/slow") {
			select {
			case s.arrived <- struct{}{}:
				<-s.release
			case <-s.release:
			}
		}
	})
	return s
}

// fill sends requests until one is not kept, and returns its answer.
func (s *stall) fill(r *rig, path, body string) answer {
	for {
		go func() { s.answers <- r.post(path, body) }()
		select {
		case <-s.arrived:
			s.kept++
		case a := <-s.answers:
			return a
		}
	}
}

func (s *stall) end() (answers []answer) {
	close(s.release)
	for range s.kept {
		answers = append(answers, <-s.answers)
	}
	return answers
}

func TestTooManyClientsAreShedUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	s := newStall(t)
	r := plain(t, s.url)
	r.LimitClients(20)
	r.client.Transport = &http.Transport{DisableKeepAlives: true}
	refusal, answers := s.fill(r, "/slow", ""), s.end()
	if refusal.want(t, 503, "too_many_connections").header.Get("Retry-After") == "" || len(answers) != 20 {
		t.Errorf("after %d requests, the refusal has %v", len(answers), refusal.header)
	}
	for _, a := range answers {
		a.want(t, 200, "")
	}
	testenv.Eventually(t, "there is room again", func() bool { return r.post("/", "").status == 200 })
}

func TestStalledBackendsLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{"connections": "", "bodies": strings.Repeat("x", 32<<10)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStall(t)
			r := start(t, `"MaxHeld": 1048576, "backends": {"a": {"url": %[1]q}, "b": {"url": %[1]q}, "well": {"url": %[1]q}}, "DefaultBackend": "well", "splits": [
				{"name": "a", "match": {"path_prefix": "/slow/a"}, "variants": [{"name": "v", "backend": "a"}]},
				{"name": "b", "match": {"path_prefix": "/slow/b"}, "variants": [{"name": "v", "backend": "b"}]}]`, s.url)
			if body == "" {
				r.LimitClients(50)
			}
			got := []answer{s.fill(r, "/slow/a", body), s.fill(r, "/slow/b", body), r.post("/well", body)}
			answers := s.end()
			got[0].want(t, 503, "backend_overloaded")
			got[1].want(t, 503, "backend_overloaded")
			got[2].want(t, 200, "")
			if len(answers) < 25 {
				t.Errorf("only %d requests were let through", len(answers))
			}
			for _, a := range answers {
				a.want(t, 200, "")
			}
			testenv.Eventually(t, "the backend has room again", func() bool { return r.post("/slow/a", body).status == 200 })
		})
	}
}
