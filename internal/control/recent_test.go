package control_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func TestReadsShowEachVariantsRecentTraffic(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, fmt.Sprintf(`
backends: {up: {url: %q}, down: {url: "http://127.0.0.1:%d"}}
splits:
  - {name: broken, match: {path_prefix: /broken}, variants: [{name: a, backend: down}]}
  - {name: fine, match: {path_prefix: /fine}, variants: [{name: b, backend: up}]}
  - {name: idle, variants: [{name: c, backend: up}]}
`, apptest.Backend(t, `{}`), testenv.FreePort(t)))
	g.Send("/broken", "{}").Want(http.StatusBadGateway)
	for range 3 {
		g.Send("/fine", "{}").Want(http.StatusOK)
	}
	g.Await("/splits?sort=name", "items.#.recent", `[{"a":{"requests":1,"errors":1}},{"b":{"requests":3,"errors":0}},{}]`)
	g.Await("/splits/fine", "recent.b.requests", "3")
}
