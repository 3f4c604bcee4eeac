package config_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/turnout-gateway/turnout/internal/config"
)

func parse(text string) (*config.File, error) {
	return config.Parse("config.yaml", "/etc/turnout", []byte(text), nil)
}

func mustParse(t *testing.T, text string) *config.File {
	t.Helper()
	f, err := parse(text)
	must(t, err)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func want[T any](t *testing.T, what string, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("%s is %+v, want %+v", what, got, expected)
	}
}

const clean = `listen: 127.0.0.1:8000
backends:
  llm:
    url: https://llm.example.com/v1
    protocol: openai
    timeouts: {idle: 48h}
    prices: {gpt-4.1: {input: 2}}
splits:
  - name: chat
    match: {method: POST}
    entity: ["header:X-User"]
    sticky: true
    canary: {stages: [5, 50], error_rate_delta: 0.07, min_requests: 1000}
    variants:
      - {name: a, backend: llm, model: gpt-4.1}
      - {name: b, backend: llm, model: gpt-4.1, shadow: 0.1}
      - name: c
        backend: llm
        set: {temperature: 0.3, store: false}
        system_prompt: |
          One.
          Two.
`

func TestSpellingsReadLikeTheCleanFile(t *testing.T) {
	t.Setenv("TEMPERATURE", "0.3")
	t.Setenv("URL", "https://llm.example.com/v1\n")
	t.Setenv("EMPTY", "")
	change := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, text := range map[string]string{
		"byte order mark":   "\ufeff" + clean,
		"UTF-16":            utf16,
		"CRLF":              change("\n", "\r\n"),
		"document markers":  "---\n" + clean + "---\n",
		"quoted numbers":    change("1000", `"1000"`, "0.07", `'0.07'`, "0.3", `"0.3"`, "input: 2", `input: "2"`),
		"other numbers":     change("1000", "1_000", "0.07", "7e-2", "0.3", ".3", "input: 2", "input: 2.0"),
		"percentages":       change("[5, 50]", "[5%, 50 %]", "0.07", "7%", "0.1}", "10%}"),
		"yes and no":        change("true", "Yes", "false", "no"),
		"letter case":       change("openai", "OpenAI", "POST", "post"),
		"days":              change("48h", "2d"),
		"a port alone":      change("127.0.0.1:8000", "8000"),
		"a value as a list": change(`["header:X-User"]`, "header:X-User"),
		"a spaced source":   change(`["header:X-User"]`, "[header: X-User]"),
		"nothing and null":  clean + "webhooks:\ntemplates: []\ntick: null\nadmin:\n",
		"variables":         change("https://llm.example.com/v1", "${URL}", "0.3", `"${TEMPERATURE}"`, "openai", "${EMPTY:-openai}"),
		"anchors": "x-base: &base {backend: llm, model: gpt-4.1, name: overridden}\n" +
			change("backend: llm, model: gpt-4.1}", "<<: *base}", "backend: llm, model: gpt-4.1,", "<<: [*base],"),
	} {
		t.Run(name, func(t *testing.T) {
			if text == clean {
				t.Fatal("the case changes nothing")
			}
			want(t, "the file", mustParse(t, text), mustParse(t, clean))
		})
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	t.Setenv("TRICKY", "a: [${NOT_AGAIN}]\n# b")
	f := mustParse(t, `
backends: {Main.1: {url: "http://h", headers: {X-Version: 2024-10-21}, prices: {"llama3:8b": {input: 0}}}}
templates: [{name: t, version: 1.10, text: "$5 $${x}"}]
splits:
  - name: s
    variants:
      - name: 007
        backend: Main.1
        template: t@1.10
        system_prompt: ${TRICKY}
        set: {Extra.Body: {z: 1.10, a: [no, 02134, "42", 12345678901234567890, null, True, <b>]}}
`)
	v := f.Splits[0].Variants[0]
	want(t, "the name", v.Name, "007")
	want(t, "the header", f.Backends["Main.1"].Headers["X-Version"], "2024-10-21")
	want(t, "the template", f.Catalog().Template(v.Template).Text, "$5 ${x}")
	want(t, "the prompt", v.SystemPrompt, "a: [${NOT_AGAIN}]\n# b")
	want(t, "the parameter", string(v.Set["Extra.Body"]), `{"z":1.10,"a":["no","02134","42",12345678901234567890,null,true,"<b>"]}`)
}

const oneBackend = "backends: {b: {url: 'http://h'}}\n"

func TestDefaults(t *testing.T) {
	f := mustParse(t, oneBackend)
	want(t, "the ports", []string{f.Listen, f.Admin.Listen}, []string{"127.0.0.1:8080", "127.0.0.1:9090"})
	want(t, "the store", f.Store, config.Store{Path: "/etc/turnout/data"})
	want(t, "the limits", f.Limits, config.Limits{MaxBody: 64 << 20, MaxHeld: 1 << 30})
	want(t, "the daily budget", f.Budgets.DailyUSD, 5)

	f = mustParse(t, oneBackend+"budgets: {daily_usd: 0}\nlimits: {max_body: 2GiB}")
	want(t, "a budget of nothing", f.Budgets.DailyUSD, 0)
	want(t, "the bound on held bodies", f.Limits.MaxHeld, 2<<30)
}

func TestFlagsOutrankVariablesOutrankTheFile(t *testing.T) {
	t.Setenv("GATEWAY_LISTEN", "127.0.0.1:2")
	t.Setenv("GATEWAY_ADMIN_LISTEN", "127.0.0.1:3")
	t.Setenv("GATEWAY_ADMIN", "http://the-command-line's-own")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	must(t, flags.Parse([]string{"--listen=127.0.0.1:4", "--store-path=state"}))
	text := []byte(oneBackend + "listen: 127.0.0.1:1\nadmin: {listen: '127.0.0.1:5'}\ntick: 3s\nstore: {redis: 'redis://h'}")
	f, err := config.Parse("config.yaml", "/etc/turnout", text, flags)
	must(t, err)
	here, err := filepath.Abs("state")
	must(t, err)
	want(t, "the settings", []string{f.Listen, f.Admin.Listen, f.Tick.String(), f.Store.Path, f.Store.Redis},
		[]string{"127.0.0.1:4", "127.0.0.1:3", "3s", here, ""})

	t.Setenv("GATEWAY_TICK", "30")
	must(t, flags.Set("admin-listen", "0.0.0.0:9090"))
	_, err = config.Parse("config.yaml", "/etc/turnout", text, flags)
	mistakes, _ := errors.AsType[config.Mistakes](err)
	if len(mistakes) != 2 || mistakes[0].Origin != "GATEWAY_TICK" || mistakes[1].Origin != "--admin-listen" {
		t.Errorf("the mistakes do not name where the values came from:\n%v", err)
	}
}

func TestTemplateFilesStartAtTheFilesFolder(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "config.yaml"), oneBackend+"templates: [{name: t, version: 1, file: prompts/t.txt}]")
	for _, saved := range []string{"Dear {name},\nhello", "\ufeffDear {name},\r\nhello\r\n", "Dear {name},\nhello\n  \n\t"} {
		write(t, filepath.Join(dir, "prompts", "t.txt"), saved)
		f, err := config.Load(filepath.Join(dir, "config.yaml"), nil)
		must(t, err)
		want(t, "the text", f.Templates[0].Text, "Dear {name},\nhello")
	}
}

func TestAComparisonMayMixProtocols(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	write(t, path, `
backends: {o: {url: "http://o", protocol: openai}, a: {url: "http://a", protocol: anthropic}}
splits: [{name: s, variants: [{name: o, backend: o}, {name: a, backend: a}]}]`)
	_, err := config.LoadOffline(path)
	must(t, err)
	if _, err := config.Load(path, nil); !strings.Contains(fmt.Sprint(err), "OpenAI-compatible URL") {
		t.Errorf("for live traffic: %v", err)
	}
}

func TestOnePriceCoversTheJudgeAndShadows(t *testing.T) {
	mustParse(t, `
backends: {b: {url: "http://127.0.0.1:1", protocol: openai, prices: {"*": {input: 0, output: 0}}}}
judge: {backend: b, model: large}
splits:
  - name: s
    variants: [{name: live, backend: b}, {name: copy, backend: b, model: small, shadow: 0.1}]
`)
}

func TestEveryTruncationLoadsOrIsExplained(t *testing.T) {
	for n := range len(clean) {
		_, err := parse(clean[:n])
		if mistakes, _ := errors.AsType[config.Mistakes](err); err != nil && (len(mistakes) == 0 || mistakes[0].Line < 1) {
			t.Errorf("cut at byte %d: %v", n, err)
		}
	}
}

func TestEveryEscapeOfJSONIsRead(t *testing.T) {
	spec, err := config.ParseSplit("s.json", []byte(`{"name": "s", "variants": [{"name": "a", "backend": "b"}], "description": "\ud83c\udfa8 \u00e9 \\ud83c\\udfa8 a\/b"}`))
	must(t, err)
	if want := `🎨 é \ud83c\udfa8 a/b`; spec.Description != want {
		t.Errorf("got %q, want %q", spec.Description, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(manyMistakes)
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := parse(text); (file == nil) == (err == nil) {
			t.Errorf("got both or neither of a file and an error: %v", err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, splits := range []int{1, 1000, 10_000} {
		text := bytes.NewBufferString(oneBackend + "splits:\n")
		for i := range splits {
			fmt.Fprintf(text, "  - {name: s%d, match: {path_prefix: /%[1]d/}, variants: [{name: a, backend: b, weight: 9}, {name: b, backend: b, weight: 1}]}\n", i)
		}
		b.Run(fmt.Sprint(splits, " splits"), func(b *testing.B) {
			for b.Loop() {
				if _, err := parse(text.String()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
