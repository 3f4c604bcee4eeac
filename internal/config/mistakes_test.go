package config_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/config"
)

const manyMistakes = `tick: 30
backends:
  hosted:
    url: https://llm.example.com
    api_key: ${TURNOUT_NEVER_SET}
splits:
  - name: chat
    stickey: true
    variants:
      - {name: a, bakend: hosted}
      - {name: b, backend: hostde}
  - name: chat
    match: {path_prefix: /v1}
    variants: [{name: a, backend: hosted}]
`

func TestAllMistakesComeAtOnceWithTheirLines(t *testing.T) {
	_, err := parse(manyMistakes)
	expected := []string{
		`config.yaml:1: tick: "30" is not a duration`,
		`config.yaml:5: backends.hosted.api_key: the environment variable TURNOUT_NEVER_SET is not set`,
		`config.yaml:8: splits[0]: unknown key "stickey": did you mean "sticky"?`,
		`config.yaml:10: splits[0].variants[0]: unknown key "bakend": did you mean "backend"?`,
		`config.yaml:11: splits[0].variants[1].backend: unknown backend "hostde": did you mean "hosted"?`,
		`config.yaml:12: splits[1].name: duplicate name "chat": the split on line 7 has it`,
		`config.yaml:13: splits[1].match: split "chat" is unreachable`,
	}
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != len(expected) {
		t.Fatalf("got %d mistakes, want %d:\n%v", len(lines), len(expected), err)
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, expected[i]) {
			t.Errorf("got  %s\nwant %s", line, expected[i])
		}
	}
}

func TestOneSlipIsOneMistake(t *testing.T) {
	const keyed = "backends: {b: {url: 'http://h', protocol: openai, api_key: k}}\n"
	withSplit := func(keys string) string {
		return oneBackend + "splits: [{name: s, variants: [{name: a, backend: b}], " + keys + "}]"
	}
	withVariants := func(a, b string) string {
		return keyed + "splits: [{name: s, variants: [{name: a, backend: b, " + a + "}, {name: c, backend: b, " + b + "}]}]"
	}
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{"", 1, "the file is empty"},
		{"# nothing\n", 1, "the file is empty"},
		{"tick: 1s", 1, "backends: is missing"},
		{"backends:", 1, "at least one backend"},
		{"backends:\n  b:", 2, "backends.b.url: is missing"},
		{"backends:\n  b:\n    url:", 3, "has no value"},
		{"backends:\n\tb: {}", 2, "spaces, not tabs"},
		{"```yaml\n" + oneBackend + "```", 1, "Markdown"},
		{oneBackend + "tick:\u00a01s\nlog: {}", 2, "non-breaking space"},
		{oneBackend + "# caf\xe9", 2, "not UTF-8"},
		{oneBackend + "---\ntick: 1s", 2, "second YAML document"},
		{oneBackend + "store: {retention: 0s}", 2, "store.retention: must be above 0"},
		{oneBackend + "tick: 1s\ntick: 2s", 3, "also on line 2"},
		{oneBackend + "client_keys: [${KEY}]", 2, "a variable needs quotes"},
		{oneBackend + "client_keys: a, b", 2, "write a list as [a, b]"},
		{oneBackend + "client_keys: ['${TURNOUT_NEVER_SET:-}']", 2, "is empty"},
		{oneBackend + "listen: ${oops", 2, "must begin ${NAME}"},
		{oneBackend + "listen: http://localhost:8080", 2, "write HOST:PORT"},
		{oneBackend + "listen: 127.0.0.1:9090", 2, "different addresses"},
		{oneBackend + "limits: {max_body: lots}", 2, "not a size"},
		{oneBackend + "store:\n  max_size: 1,5GB", 3, "decimal point"},
		{oneBackend + "store: {redis: 'localhost:6379'}", 2, "redis://"},
		{oneBackend + "default_backend: http://h", 2, "not a URL"},
		{oneBackend + "allowed_origins: app.example.com", 2, "a scheme and a host"},
		{oneBackend + "tls: {cert_file: none.pem, key_file: none.key}", 2, "no such file"},
		{oneBackend + "templates: [{name: t, version: 1}]", 2, "either text or file"},
		{oneBackend + "templates: [{name: t, version: 1, file: none.txt}]", 2, "/etc/turnout/none.txt"},
		{oneBackend + "templates: [{name: t, version: 1, text: x, schema: {type: 7}}]", 2, "templates[0].schema"},
		{oneBackend + "splits:\n  chat:\n    variants: []", 2, "must be a list"},
		{oneBackend + "admin: {listen: '0.0.0.0:9090'}", 2, "add admin.tokens"},
		{oneBackend + "admin: {tokens: [{role: admin, token: t}, {role: viewer, token: t}]}", 2, "same as an earlier token"},
		{keyed + "listen: ':8080'", 2, "add client_keys, or allow_anonymous"},
		{"backends: {b: {url: 'http://h', headers: {Api-Key: k}}}\nlisten: '[::]:8080'", 2, "add client_keys"},
		{keyed + "judge: {backend: b, model: m}", 2, `needs a price for "m"`},
		{withSplit("strategy: weightd"), 2, `did you mean "weighted"`},
		{withSplit("sticky: maybe"), 2, "neither true nor false"},
		{withSplit("schema: {type: objekt}"), 2, "splits[0].schema"},
		{withSplit("judge: {sample: 0.1}"), 2, "needs a judge at the top"},
		{withVariants("weight: '0,9'", "weight: 0.1"), 2, "not a number"},
		{withVariants("weight: .nan", "weight: 1"), 2, "not a number"},
		{withVariants("weight: 90%", "weight: 10"), 2, `every weight with "%"`},
		{withVariants("weight: 50%", "weight: 30%"), 2, "add up to 0.8"},
		{withVariants("", "shadow: 0.1, model: m"), 2, `needs a price for "m"`},
		{withVariants("", "system_prompt: Be brief, be kind"), 2, "a comma needs quotes"},
		{"backends: {b: {url: 'http://h', max_connections: 0.5}}", 1, "not a whole number"},
		{oneBackend + "x-a: &a [*a]", 2, "passes the limit"},
	} {
		_, err := parse(c.text)
		mistakes, _ := errors.AsType[config.Mistakes](err)
		if len(mistakes) != 1 || mistakes[0].Line != c.line || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s\ngave: %v\nwant one mistake on line %d with %q", c.text, err, c.line, c.says)
		}
	}
}

func TestPortsMayBeOpenedOnPurpose(t *testing.T) {
	const keyed = "backends: {b: {url: 'http://h', api_key: k}}\n"
	for _, text := range []string{
		keyed + "listen: ':8080'\nclient_keys: key",
		keyed + "listen: ':8080'\nallow_anonymous: true",
		keyed + "listen: '[::1]:8080'\nadmin: {listen: 'localhost:9090'}",
		oneBackend + "listen: ':8080'\nadmin: {listen: ':9090', tokens: {role: admin, token: t}}",
	} {
		mustParse(t, text)
	}
}

func TestAnAliasBombIsRefused(t *testing.T) {
	text := oneBackend + "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	if _, err := parse(text); !strings.Contains(fmt.Sprint(err), "passes the limit") {
		t.Errorf("got %v", err)
	}
	if _, err := config.Load("/dev/zero", nil); !strings.Contains(fmt.Sprint(err), "16 MiB") {
		t.Errorf("an endless file gave %v", err)
	}
}

func TestNoMistakeShowsASecret(t *testing.T) {
	const secret = "sk-hunter2hunter2"
	t.Setenv("SECRET", secret)
	backend := func(keys string) string { return "backends: {b: {url: 'http://h', " + keys + "}}" }
	for _, text := range []string{
		backend("api_key:" + secret),
		backend("api_key=" + secret),
		backend("api_key " + secret),
		backend("apikey: " + secret),
		backend("api_key: [" + secret + "]"),
		backend("api_key: *" + secret),
		backend("api_key: !" + secret + " "),
		backend(`api_key: "a\n` + secret + `"`),
		backend("headers: " + secret),
		backend("headers: {Authorization:Bearer " + secret + "}"),
		backend("headers: {Authorization Bearer " + secret + "}"),
		backend("protocol: '${SECRET}'"),
		backend("max_connections: '${SECRET}'"),
		backend("ca_file: '${SECRET}'"),
		"backends: {b: {url: 'https://user:" + secret + "@h'}}",
		"backends: {b: {url: 'h/?key=" + secret + "'}}",
		oneBackend + "store: {redis: 'redis://:" + secret + "@h:port'}",
		oneBackend + "webhooks: [{url: 'hooks.example.com/" + secret + "'}]",
		oneBackend + "client_keys: a, " + secret,
		oneBackend + "client_keys: ['Bearer " + secret + "']",
		oneBackend + "admin: {tokens: [" + secret + "]}",
		oneBackend + "admin: {tokens: {" + secret + ": admin}}",
		oneBackend + "admin: {tokens: [{role: " + secret + ", token: admin}]}",
	} {
		if _, err := parse(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngave: %v", text, err)
		}
	}
}
