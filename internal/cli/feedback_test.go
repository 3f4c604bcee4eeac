package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/app/apptest"
	"github.com/turnout-gateway/turnout/internal/cli"
)

func TestFeedbackAndPredictionCommands(t *testing.T) {
	t.Parallel()
	g := apptest.Start(t, fmt.Sprintf(`
backends: {model: {url: %q}}
splits: [{name: digits, prediction: "body:y", variants: [{name: only, backend: model}]}]
`, apptest.Backend(t, `{"y":7.5}`)))
	run := func(args, input string, status int, wants ...string) {
		t.Helper()
		var out strings.Builder
		got := cli.Run(append(strings.Fields(args), "--admin", g.AdminURL()), strings.NewReader(input), &out, &out)
		for _, want := range wants {
			if got != status || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
				t.Errorf("%s: status %d, want %d and %q in\n%s", args, got, status, want, out.String())
			}
		}
	}
	a, b := g.Send("/", `{"user":"eve\u001b[2J"}`).PredictionID(), g.Send("/", "{}").PredictionID()
	run("feedback send "+a, "", 1, "--reward")
	run("feedback send "+a+" --reward 7", "", 1, "from 0 to 1")
	run("feedback send "+a+" --label 8", "", 0, "Stored.")
	g.Await("/predictions/"+a, "accuracy", "0")

	file := "Ratings\nPrediction ID;Reward;Label\n" + a + ";0,5;7,50\np_x;1;\n" + b + ";good;\n" + b + ";;\n;1;\n" + b + ";100%;=x\n"
	run("feedback import -", file, 1, `line 4: no prediction has this id line 5: reward "good" is not a number line 7: prediction_id is missing`, "2 stored, 3 refused, 1 skipped")
	run("feedback import - --json", file, 1, `"accepted": 2`, `"line": 5`)
	run("feedback import -", "id,score\n"+a+",1\n", 1, `no row has a value under "reward" or "label"`)
	run("feedback import -", "ID,Reward,Judged\n"+a+",0.9,TRUE\n"+b+",0.9,1\n", 1, "0 stored, 0 refused, 2 skipped")
	g.Await("/splits/digits/metrics", "total.reward_mean", "0.75").Has("total.accuracy", "0.5")

	g.Await("/predictions/"+b, "reward", "1")
	run("predictions get "+a, "", 0, `Entity: eve\u001b[2J`, "Answer: 7.5", "Reward: 0.5", "Accuracy: 100%")
	run("predictions list digits --search eve", "", 0, "ID TIME", a)
	run("predictions list digits --outcome error", "", 0, "No predictions.")
	run("predictions export digits", "", 0, `"label":"=x"`)

	path := filepath.Join(t.TempDir(), "log.csv")
	run("predictions export digits -o "+path, "", 0, "")
	run("predictions export nothing -o "+path, "", 1, "nothing")
	if saved, err := os.ReadFile(path); err != nil || !strings.Contains(string(saved), ",'=x,") {
		t.Errorf("the export is %s: %v", saved, err)
	}
	link := path + ".link"
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	run("predictions export digits --format jsonl -o "+link, "", 0, "")
	if saved, err := os.ReadFile(path); err != nil || !strings.Contains(string(saved), `"label":"=x"`) {
		t.Errorf("behind the link is %s: %v", saved, err)
	}
	run("feedback import "+path, "", 0, "2 stored, 0 refused")

	// Text that looks like a number comes back from a spreadsheet as that text.
	run(`feedback send `+a+` --label "7,5"`, "", 0, "Stored.")
	g.Await("/predictions/"+a, "label", "7,5")
	run("predictions export digits --format csv", "", 0, `,"""7,5""",`)
}
