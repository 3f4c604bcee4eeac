package cli

import "github.com/spf13/cobra"

func splitsCommand() *cobra.Command {
	return group("splits", "List, create, change and measure splits")
}
