package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestFilesAreServedUnderThePolicy(t *testing.T) {
	get := func(method, path, tag string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequestWithContext(t.Context(), method, path, nil), httptest.NewRecorder()
		r.Header.Set("If-None-Match", tag)
		Serve(w, r)
		return w
	}
	page := get(http.MethodGet, "/", "").Header().Get("ETag")
	for path, kind := range map[string]string{"/": "text/html", "/main.js": "text/javascript", "/styles/base.css": "text/css", "/icon.svg": "image/svg+xml"} {
		header := get(http.MethodGet, path, "").Header()
		if !strings.HasPrefix(header.Get("Content-Type"), kind) || !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has the headers %v", path, header)
		}
		if status := get(http.MethodGet, path, header.Get("ETag")).Code; status != http.StatusNotModified {
			t.Errorf("%s is sent again, with status %d", path, status)
		}
		if path != "/" && header.Get("ETag") == page {
			t.Errorf("%s has the ETag of another file", path)
		}
	}
	for _, miss := range [][2]string{{http.MethodGet, "/core"}, {http.MethodGet, "/core/"}, {http.MethodGet, "/../dashboard.go"}, {http.MethodPost, "/"}} {
		if w := get(miss[0], miss[1], ""); w.Code != http.StatusNotFound {
			t.Errorf("%v got status %d", miss, w.Code)
		}
	}
}
