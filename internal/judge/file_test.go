package judge

import (
	"fmt"
	"strings"
	"testing"
)

func TestReadScenarios(t *testing.T) {
	const table = "Hi, you=7 map[]; Bye= map[]; "
	for _, c := range []struct{ name, file, want string }{
		{"a.csv", "input,expected\n\"Hi, you\",7\nBye,\n", table},
		{"a.CSV", "\ufeffMy tests;\r\n\r\nInput;Expected output\r\nHi, you;7\r\n;\r\nBye;", table},
		{"a.txt", "Expected\tInput\r7\tHi, you\r\tBye\r", table},
		{"-", "{\"input\":\"Hi, you\",\"expected\":7}\n\n{\"input\":\"Bye\",\"expected\":null}", table},
		{"a.csv", "```csv\ninput,expected\n\"Hi, you\",7\nBye,\n```\n", table},
		{"-", "# mine\n{\"input\":\"Hi, you\",\"expected\":7}\n{\"input\":\"Bye\"}", table},
		{"a.json", `[{"input":"Hi, you","expected":"7"},{"input":"Bye"}]`, table},
		{"a.txt", "\ufeffHi, you\r\n\r\n  {name} is my input  \r\n", "Hi, you= map[]; {name} is my input= map[]; "},
		{"a.txt", "Thanks for the input, Ann\nExplain bias, input, output and loss\n", "Thanks for the input, Ann= map[]; Explain bias, input, output and loss= map[]; "},
		{"a.txt", "\xff\xfeH\x00i\x00", "Hi= map[]; "},
		{"a.jsonl", `{"input":"Hi","tone":"dry","variables":{"n":2}}`, "Hi= map[n:2 tone:dry]; "},
		{"a.txt", "ok\ncaf\xe9\n", "line 2 is not UTF-8"},
		{"a.csv", "recipient;topic;Expected\nAnn;your input;7\n", "=7 map[recipient:Ann topic:your input]; "},
		{"a.csv", "Tests,\n\"Input \",expected\n\"Hi, you\",7\nBye,\n", table},
		{"a.csv", "What is it?,7\n", `found no header with a column "input"`},
		{"a.jsonl", "{\"input\":\"Hi\"}\n{\"input\":\n", "line 2: is not JSON"},
		{"a.txt", " \n", "the file is empty"},
	} {
		scenarios, err := ReadScenarios(c.name, strings.NewReader(c.file))
		got := message(err)
		for _, s := range scenarios {
			again, _ := ParseScenario(s.JSON())
			got += fmt.Sprintf("%s=%s %v; ", again.Input, again.Expected, again.Variables)
		}
		if got != c.want && (err == nil || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%q:\n got %s\nwant %s", c.file, got, c.want)
		}
	}
}

func TestRecorded(t *testing.T) {
	s, ok := Recorded([]byte(`{"messages":[{"role":"user","content":"a"},{"role":"user","content":[{"type":"text","text":"b"}]}]}`), []byte(`"c"`))
	if !ok || s.Input != "b" || s.Expected != "c" {
		t.Errorf("got %+v", s)
	}
	for _, request := range []string{``, `{"messages":[`, `{"previous_response_id":"r"}`} {
		if _, ok := Recorded([]byte(request), nil); ok {
			t.Errorf("%q can be sent again", request)
		}
	}
}
