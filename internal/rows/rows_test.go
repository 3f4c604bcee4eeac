package rows

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

// describe spells out what a file's rows hold, with line numbers for the bad ones.
func describe(file string) string {
	var parts []string
	for row, err := range Read(strings.NewReader(file), "prediction_id|id", "reward", "label") {
		switch {
		case err != nil:
			parts = append(parts, "file: "+err.Error())
		case row.Err != nil:
			parts = append(parts, fmt.Sprintf("line %d: %.14s", row.Line, row.Err))
		default:
			reward, _ := row.Cells["reward"].Fraction()
			label, _ := row.Cells["label"].Value()
			parts = append(parts, fmt.Sprintf("%s %v %s", row.Cells["prediction_id"].Text, reward, label))
		}
	}
	return strings.Join(parts, "; ")
}

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	const clean = "prediction_id,reward,label\na,0.5,7.5\nb,1,\"café, hot\"\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	for name, file := range map[string]string{
		"clean":      clean,
		"bom":        "\ufeff" + clean,
		"utf-16":     utf16,
		"mac":        strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons": "sep=;\nRewards, May;;\n\nPrediction ID;Reward;Label;\na;0,5;7,5;\n;;;\nb;100 %;café, hot;",
		"tabs":       "label\tnote\tID\treward\n7.5\t5\" disk\ta\t.5\ncafé, hot\t\tb\tTRUE\n",
		"typed":      "predictionId, reward, label\n a , 0.5 , 7.5\npredictionId, reward, label\nb, 1, \"café, hot\" \n",
		"json lines": "{\"id\":\"a\",\"reward\":0.5,\"label\":7.5}\r\n\r\n{\n  \"Prediction_ID\": \"b\", \"reward\": \"1\",\n  \"label\": \"café, hot\"\n}",
		"json array": ` [{"id":"a","reward":0.5,"label":7.5}, {"id":"b","reward":1,"label":"café, hot","note":null}]`,
	} {
		if got, want := describe(file), `a 0.5 7.5; b 1 "café, hot"`; got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestBadRowsCostOnlyThemselves(t *testing.T) {
	for file, want := range map[string]string{
		"id,reward,label\na,1,\"open\nb,1,x\nc,1,\"two\nlines\"\nd,0,5,x\ne,1,caf\xe9\n": `line 2: has a quote th; b 1 "x"; c 1 "two\nlines"; line 6: has 4 cells un; line 7: label has text`,
		"{\"id\":\"a\",\n{\"id\":\"b\",\"label\":1}\n7\n":                                "line 1: is not JSON: u; b 0 1; line 3: is not a JSON ",
		"\n[{\"id\":\"a\",\"label\":1},\n3]":                                             "a 0 1; line 3: is not a JSON ",
		"[{\"id\":\"a\"},\n{]":                                                           "file: line 2 is not JSON: invalid character ']' looking for beginning of object key string",
		"id,reward,Reward\na,1,0":                                                        "line 2: has two values",
		"a,1\n":                                                                          `file: found no header with a column "prediction_id", nor JSON Lines`,
		"// May\n{\"id\":\"a\"}":                                                         "file: something stands above the JSON: remove comments and Markdown fences",
		"PK\x03\x04\x00":                                                                 "file: this is a workbook or an archive: save the sheet as CSV",
		"id\n" + strings.Repeat("x", MaxRow):                                             "file: line 2 is longer than 4 MiB",
	} {
		if got := describe(file); got != want {
			t.Errorf("%.40q:\n got %s\nwant %s", file, got, want)
		}
	}
}

func TestLinesEndAlikeHoweverTheyArrive(t *testing.T) {
	const file = "a\r\n\rbc\n\nd\re"
	for _, end := range []string{"", "\r", "\n", "\r\n"} {
		var got []string
		l := newLines(iotest.OneByteReader(strings.NewReader(file + end)))
		for line, ok := l.next(); ok; line, ok = l.next() {
			got = append(got, line)
		}
		if strings.Join(got, "|") != "a||bc||d|e" {
			t.Errorf("with %q at the end: %q", end, got)
		}
	}
}

func TestWhatMayNotBeTextIsRefused(t *testing.T) {
	for _, text := range []string{"1,234", "1,234.5", "1,234,567", "1.234,5", "1.234.567", "1\u00a0234,5", "1'234", "(3)", "3.5-", "−3", "#N/A", "#DIV/0!", "NA"} {
		if value, err := (Cell{Text: text}).Value(); err == nil {
			t.Errorf("%s was read as %s", text, value)
		}
	}
	for text, want := range map[string]string{"1.234": "1.234", "0,125": "0.125", "1,2,3": `"1,2,3"`, "1.2.3": `"1.2.3"`, "(a)": `"(a)"`, "A-": `"A-"`, `"NA"`: `"NA"`} {
		if value, err := (Cell{Text: text}).Value(); string(value) != want {
			t.Errorf("%s was read as %s: %v", text, value, err)
		}
	}
}

func TestGuardedTextComesBack(t *testing.T) {
	for text, want := range map[string]string{"=1+1": "'=1+1", "\t@x": "'\t@x", "-2+3": "'-2+3", "'=x": "''=x", "-2.5": "-2.5", "'tis": "'tis", "": ""} {
		if got := Guard(text); got != want || unguard(got) != text {
			t.Errorf("%q became %q and then %q", text, got, unguard(got))
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("id;reward\n\"a\nb\";1")
	f.Add(`[{"id":1},{}]`)
	f.Add("{\n\"id\":1\n}")
	f.Fuzz(func(t *testing.T, file string) {
		last := 0
		for row, err := range Read(strings.NewReader(file), "id") {
			if err == nil && row.Line < max(last, 1) {
				t.Errorf("line %d after line %d", row.Line, last)
			}
			last = row.Line
			for _, cell := range row.Cells {
				if value, err := cell.Value(); err == nil && !json.Valid(value) {
					t.Errorf("the cell %q became %q", cell.Text, value)
				}
			}
		}
	})
}
