package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// servingVariant is a file whose one variant shows, in X-Variant, which file is in force.
func servingVariant(backend *harness.Backend, variant string) string {
	return fmt.Sprintf("backends: {b: {url: %q}}\nsplits:\n  - name: s\n    variants: [{name: %s, backend: b}]\n", backend.URL, variant)
}

func awaitServing(t *testing.T, g *harness.Gateway, variant string) {
	t.Helper()
	testenv.Eventually(t, variant+" answers", func() bool { return g.Send("/", "{}").Variant() == variant })
}

func TestReloadsFailNoRequest(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, harness.Answer(http.StatusOK, "{}"))
	g := harness.Start(t, servingVariant(backend, "first"))
	load := harness.StartLoad(t, harness.Traffic{Gateways: []*harness.Gateway{g}, Body: "{}"})
	at := func(name string) string { return filepath.Join(g.Dir, name) }
	link := func(target, name string) {
		harness.Must(t, os.Symlink(target, at("new-link")))
		harness.Must(t, os.Rename(at("new-link"), at(name)))
	}
	mount := func(folder, text string) { // as the kubelet updates a ConfigMap
		harness.WriteFile(t, at(folder+"/config.yaml"), text)
		link(folder, "..data")
	}
	for _, way := range []struct {
		name string
		save func(text string)
	}{
		{"overwritten", g.WriteConfig},
		{"renamed", func(text string) {
			harness.WriteFile(t, at("config.yaml.tmp"), text)
			harness.Must(t, os.Rename(at("config.yaml.tmp"), g.ConfigPath))
		}},
		{"deleted-then-created", func(text string) {
			harness.Must(t, os.Remove(g.ConfigPath))
			g.AwaitLog("no such file")
			g.WriteConfig(text)
		}},
		{"linked", func(text string) {
			mount("..1", text)
			link("..data/config.yaml", "config.yaml")
		}},
		{"link-swapped", func(text string) { mount("..2", text) }},
	} {
		way.save(servingVariant(backend, way.name))
		awaitServing(t, g, way.name)
		load.WaitFor(10)
	}

	// With the file unchanged, only the signal can cause these.
	for range 5 {
		reloads := strings.Count(g.Log(), "reloaded")
		g.Signal(syscall.SIGHUP)
		testenv.Eventually(t, "SIGHUP reloads", func() bool { return strings.Count(g.Log(), "reloaded") > reloads })
		load.WaitFor(10)
	}
	load.Stop().WantNoFailure(t)
}

func TestAnInvalidFileChangesNothing(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, harness.Answer(http.StatusOK, "{}"))
	g := harness.Start(t, servingVariant(backend, "good"))
	load := harness.StartLoad(t, harness.Traffic{Gateways: []*harness.Gateway{g}, Body: "{}"})
	next := servingVariant(backend, "next")
	for text, complaint := range map[string]string{
		next + "    stickey: true\n": "config.yaml:5: splits[0]: unknown key",
		next[:len(next)-5]:           "not valid YAML",
		"":                           "the file is empty",
	} {
		g.WriteConfig(text)
		g.AwaitLog(complaint)
		load.WaitFor(10)
	}
	for _, e := range load.Stop() {
		if e.Failed() || e.Variant() != "good" {
			t.Fatalf("variant %q answered with %v", e.Variant(), e.Response)
		}
	}
	g.WriteConfig(next)
	awaitServing(t, g, "next")
}

func TestAChangedTemplateFileIsReloaded(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, harness.Answer(http.StatusOK, "{}"))
	g := harness.New(t, fmt.Sprintf(`
backends: {b: {url: %q, protocol: openai}}
templates: [{name: t, version: 1, file: prompt.txt}]
splits: [{name: s, variants: [{name: a, backend: b, template: t@1}]}]`, backend.URL))
	harness.WriteFile(t, filepath.Join(g.Dir, "prompt.txt"), "Hello, {name}")
	g.Start()
	harness.WriteFile(t, filepath.Join(g.Dir, "prompt.txt"), "Goodbye, {name}")
	testenv.Eventually(t, "the new prompt is sent", func() bool {
		g.Send("/v1/chat/completions", `{"messages": [], "variables": {"name": "Ada"}}`).Want(t, http.StatusOK)
		received := backend.Received()
		return strings.Contains(received[len(received)-1].Body, "Goodbye, Ada")
	})
}
