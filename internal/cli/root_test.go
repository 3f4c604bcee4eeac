package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
)

func leafCommands(cmd *cobra.Command) []*cobra.Command {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	var leaves []*cobra.Command
	for _, inner := range cmd.Commands() {
		leaves = append(leaves, leafCommands(inner)...)
	}
	return leaves
}

var (
	commandLine = regexp.MustCompile(`(?m)(?:^\s*|&& |\| |=\S+ )gateway((?: +(?:'[^']*'|"[^"]*"|[^\s'"#&|<>;])+)+)`)
	shellWord   = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

// wantCommandLinesParse checks the commands, flags and number of arguments, and returns how many lines it found.
func wantCommandLinesParse(t *testing.T, text string) int {
	t.Helper()
	lines := commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1)
	for _, line := range lines {
		words := shellWord.FindAllString(line[1], -1)
		for i := range words {
			words[i] = strings.Trim(words[i], `'"`)
		}
		root := rootCommand()
		root.InitDefaultCompletionCmd()
		cmd, rest, err := root.Find(words)
		if err == nil {
			cmd.InitDefaultHelpFlag()
			err = cmd.ParseFlags(rest)
		}
		if help, _ := cmd.Flags().GetBool("help"); err == nil && !help {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil || cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
			t.Errorf("gateway%s would be refused: %v", line[1], err)
		}
	}
	return len(lines)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEveryCommandHasAWorkingExampleAndIsInTheManual(t *testing.T) {
	t.Parallel()
	manual := readText(t, "../../docs/cli.md")
	for _, cmd := range leafCommands(rootCommand()) {
		if wantCommandLinesParse(t, cmd.Example) == 0 || cmd.Short == "" {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
	}
	for _, cmd := range rootCommand().Commands() {
		if !strings.Contains(manual, "`"+cmd.Name()) {
			t.Errorf("docs/cli.md does not name %s", cmd.Name())
		}
	}
}

func TestTheManualsCommandLinesParse(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob("../../docs/*.md")
	readme, _ := filepath.Glob("../../*.md")
	shellBlock, found := regexp.MustCompile("(?ms)^```(?:sh|bash)\n(.*?)^```"), 0
	for _, page := range append(pages, readme...) {
		for _, block := range shellBlock.FindAllStringSubmatch(readText(t, page), -1) {
			found += wantCommandLinesParse(t, block[1])
		}
	}
	if found == 0 {
		t.Error("the manual has no command line")
	}
}

func TestInitWritesTheRepositorysFileAndCheckReadsIt(t *testing.T) {
	t.Parallel()
	term, path := terminal{t: t}, filepath.Join(t.TempDir(), "config.yaml")
	term.expect(1, []string{"check", "-c", path}, "gateway init")
	term.expect(0, []string{"init", "-c", path})
	if readText(t, path) != readText(t, "../../config.yaml") {
		t.Error("starter.yaml differs from the config.yaml at the root")
	}
	term.expect(0, []string{"check", path}, "is valid", "weighted current 90%, concise 10%")
	report := term.expect(1, []string{"check", path, "--json", "--tick", "5"}, "1 mistake")
	if origin := gjson.Get(report, "mistakes.0.origin").Str; origin != "--tick" {
		t.Errorf("the report is %s", report)
	}
}
