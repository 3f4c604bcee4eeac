package config_test

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/protocol"
)

const root = "../../"

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func glob(t *testing.T, patterns ...string) []string {
	t.Helper()
	var paths []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(root + pattern)
		must(t, err)
		if len(matches) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		paths = append(paths, matches...)
	}
	return paths
}

// found returns the first group of each match.
func found(pattern, text string) []string {
	var groups []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func setVariables(t *testing.T, text string) {
	t.Helper()
	for _, name := range found(`\$\{(\w+)\}`, text) {
		switch {
		case strings.Contains(name, "REDIS") && !strings.Contains(name, "PASSWORD"):
			t.Setenv(name, "redis://redis.example.com")
		case strings.Contains(name, "URL") || strings.HasSuffix(name, "HOOK"):
			t.Setenv(name, "https://example.com")
		default:
			t.Setenv(name, "value-of-"+name)
		}
	}
}

// wantSchemaAccepts checks that an editor would underline nothing.
func wantSchemaAccepts(t *testing.T, text string) {
	t.Helper()
	schema, err := protocol.CompileSchema([]byte(read(t, root+"config.schema.json")))
	must(t, err)
	var document any
	must(t, yaml.Unmarshal([]byte(text), &document))
	asJSON, err := json.Marshal(document)
	must(t, err)
	if !schema.Accepts(asJSON) {
		t.Errorf("config.schema.json refuses:\n%s", text)
	}
	if schema.Accepts(bytes.Replace(asJSON, []byte(`"url"`), []byte(`"uri"`), 1)) {
		t.Error("config.schema.json accepts a misspelt key")
	}
}

func TestTheCommittedSchemaIsCurrent(t *testing.T) {
	schema, err := config.JSONSchema()
	must(t, err)
	if string(schema) != read(t, root+"config.schema.json") {
		t.Error("config.schema.json is out of date: run make schema")
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	var manual string
	for _, path := range glob(t, "docs/*.md") {
		manual += read(t, path)
	}
	for _, key := range found(`"([a-z0-9_]+)": \{`, read(t, root+"config.schema.json")) {
		if key != "properties" && key != "items" && !regexp.MustCompile("[`. {]"+key+"[`.:]").MatchString(manual) {
			t.Errorf("no page under docs/ names the key %s", key)
		}
	}
}

func TestShippedFilesPassTheCheck(t *testing.T) {
	for _, path := range glob(t, "config.yaml", "deploy/config.yaml", "examples/*/*.yaml") {
		t.Run(strings.TrimPrefix(path, root), func(t *testing.T) {
			setVariables(t, read(t, path))
			_, err := config.Load(path, nil)
			must(t, err)
			wantSchemaAccepts(t, read(t, path))
		})
	}
	var configMap struct{ Data map[string]string }
	must(t, yaml.Unmarshal([]byte(read(t, root+"deploy/kubernetes.yaml")), &configMap))
	setVariables(t, configMap.Data["config.yaml"])
	mustParse(t, configMap.Data["config.yaml"])
}

// In the manual, a block fenced as yaml is a configuration, a part of one, or one split.
// Other YAML is fenced as yml.
func TestTheManualsConfigurationsPassTheCheck(t *testing.T) {
	checked := 0
	for _, path := range glob(t, "*.md", "docs/*.md") {
		for i, snippet := range found("(?ms)^```yaml\n(.*?)^```", read(t, path)) {
			checked++
			t.Run(fmt.Sprint(strings.TrimPrefix(path, root), "/", i+1), func(t *testing.T) {
				setVariables(t, snippet)
				dir, text := t.TempDir(), completeSnippet(snippet)
				for _, file := range found(`\bfile: ([\w./-]+)`, text) {
					write(t, filepath.Join(dir, file), "About {input}")
				}
				for _, file := range found(`_file: ([\w./-]+)`, text) {
					write(t, filepath.Join(dir, file), certificateAndKey(t))
				}
				if _, err := config.Parse("snippet", dir, []byte(text), nil); err != nil {
					t.Fatalf("%v\nin:\n%s", err, text)
				}
				wantSchemaAccepts(t, text)
			})
		}
	}
	if checked == 0 {
		t.Error("the manual has no configuration")
	}
}

func certificateAndKey(t *testing.T) string {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

// completeSnippet adds the backends and the judge that a partial configuration takes for granted.
func completeSnippet(text string) string {
	has := func(pattern string) bool { return regexp.MustCompile("(?m)" + pattern).MatchString(text) }
	if has(`^variants:`) {
		text = "splits:\n- " + strings.ReplaceAll(text, "\n", "\n  ") + "\n"
	}
	if has(`^backends:`) {
		return text
	}
	if has(` judge:`) && !has(`^judge:`) {
		text += "judge: {backend: grader, model: grader}\n"
	}
	distinct := func(pattern string) []string {
		names := map[string]bool{"any": true}
		for _, name := range found(pattern, text) {
			names[name] = true
		}
		return slices.Collect(maps.Keys(names))
	}
	prices := strings.Join(distinct(`model: ([\w./-]+)`), ": {input: 0}, ") + ": {input: 0}"
	backends := "backends:\n"
	for _, name := range distinct(`backend: ([\w.-]+)`) {
		backends += fmt.Sprintf("  %s: {url: 'http://example.com', protocol: openai, prices: {%s}}\n", name, prices)
	}
	return text + backends
}
