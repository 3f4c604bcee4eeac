package dashboard

import (
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestFilesAreServedUnderThePolicy(t *testing.T) {
	get := func(method, url, tag string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequestWithContext(t.Context(), method, url, nil), httptest.NewRecorder()
		r.Header.Set("If-None-Match", tag)
		Serve(w, r)
		return w
	}
	page := get(http.MethodGet, "/", "").Header().Get("ETag")
	for url, kind := range map[string]string{"/": "text/html", "/main.js": "text/javascript", "/styles/base.css": "text/css", "/icon.svg": "image/svg+xml"} {
		header := get(http.MethodGet, url, "").Header()
		if !strings.HasPrefix(header.Get("Content-Type"), kind) || !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has the headers %v", url, header)
		}
		if status := get(http.MethodGet, url, header.Get("ETag")).Code; status != http.StatusNotModified {
			t.Errorf("%s is sent again, with status %d", url, status)
		}
		if url != "/" && header.Get("ETag") == page {
			t.Errorf("%s has the ETag of another file", url)
		}
	}
	for _, miss := range [][2]string{{http.MethodGet, "/core"}, {http.MethodGet, "/core/"}, {http.MethodGet, "/../dashboard.go"}, {http.MethodPost, "/"}} {
		if w := get(miss[0], miss[1], ""); w.Code != http.StatusNotFound {
			t.Errorf("%v got status %d", miss, w.Code)
		}
	}
}

func TestThePageListsEveryModuleOfItsFirstView(t *testing.T) {
	find := func(file, pattern string) (found []string) {
		content, err := files.ReadFile("web/" + file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
			found = append(found, path.Join(path.Dir(file), match[1]))
		}
		return found
	}
	needed := []string{"main.js"}
	for i := 0; i < len(needed); i++ {
		for _, module := range find(needed[i], `(?m)^import .* from '(.*)';`) {
			if !slices.Contains(needed, module) {
				needed = append(needed, module)
			}
		}
	}
	listed := find("index.html", `"([^"]+\.js)"`)
	slices.Sort(needed)
	slices.Sort(listed)
	if !slices.Equal(listed, needed) {
		t.Errorf("index.html lists %v, and main.js needs %v", listed, needed)
	}
}
