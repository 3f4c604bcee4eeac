// Package cli holds the commands of the gateway binary, one file per noun.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/split"
)

// localCommands need no running gateway.
func localCommands() []*cobra.Command {
	return []*cobra.Command{
		demoCommand(),
		serveCommand(),
		checkCommand(),
		compareCommand(),
		simulateCommand(),
		initCommand(),
		schemaCommand(),
		versionCommand(),
	}
}

// adminCommands call the admin API. Each gets --admin and --json.
func adminCommands() []*cobra.Command {
	return []*cobra.Command{
		statusCommand(),
		splitsCommand(),
		shadowsCommand(),
		comparisonsCommand(),
		canaryCommand(),
		experimentsCommand(),
		predictionsCommand(),
		feedbackCommand(),
		proposalsCommand(),
		evidenceCommand(),
		mcpCommand(),
	}
}

// Run runs the command that args name, and returns the exit status. The first
// SIGINT or SIGTERM ends the command's context, and a second one the process.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	// In this order, or a second signal just after the command's notice would be swallowed.
	context.AfterFunc(signalled, func() {
		stop()
		cancel(context.Cause(signalled))
	})

	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "Error:", printable(err.Error()))
		return 1
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "gateway",
		Short: "Turnout splits traffic between models and prompts, and acts on the outcomes",
		Example: `  gateway demo                     # see it work, with simulated backends
  gateway init && gateway serve    # run your own split`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(usageError)
	root.AddGroup(
		&cobra.Group{ID: "local", Title: "Commands that need no running gateway:"},
		&cobra.Group{ID: "admin", Title: "Commands that call a gateway's admin API:"},
	)
	for _, cmd := range localCommands() {
		cmd.GroupID = "local"
		root.AddCommand(cmd)
	}
	for _, cmd := range adminCommands() {
		cmd.GroupID = "admin"
		addClientFlags(cmd.PersistentFlags())
		root.AddCommand(cmd)
	}
	return root
}

// group returns a command that only holds others. Unlike cobra's own, it fails on an unknown one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, c := range cmd.Commands() {
				names = append(names, c.Name())
			}
			return fmt.Errorf("unknown command %q for %q: %s", args[0], cmd.CommandPath(), split.Hint(args[0], names))
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee %q", err, cmd.UseLine(), cmd.CommandPath()+" --help")
}

// argumentNames returns the words that follow the command's name in its Use line.
func argumentNames(cmd *cobra.Command) []string { return strings.Fields(cmd.Use)[1:] }

// namedArgs takes the arguments that the Use line names: SPLIT is needed, and [SPLIT] is optional.
func namedArgs(cmd *cobra.Command, args []string) error {
	names := argumentNames(cmd)
	if len(args) > len(names) {
		return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
	}
	for i, name := range names {
		if !strings.HasPrefix(name, "[") && (i >= len(args) || args[i] == "") {
			return usageError(cmd, fmt.Errorf("%s is missing", name))
		}
	}
	return nil
}
