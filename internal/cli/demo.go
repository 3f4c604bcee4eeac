package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/demo"
)

func demoCommand() *cobra.Command {
	var o demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a gateway at work on simulated backends and traffic",
		Long: `Runs a real gateway between simulated customers and simulated backends, and tells
what it decides. It needs no key, file or server, and removes its data when it ends.`,
		Example: "  gateway demo",
		Args:    namedArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Version, o.Say = version(), newPrinter(cmd).line
			o.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
			return demo.Run(cmd.Context(), o)
		},
	}
	cmd.Flags().StringVar(&o.Listen, "listen", config.DefaultListen, "the traffic port; a free one is used if it is taken")
	cmd.Flags().StringVar(&o.AdminListen, "admin-listen", config.DefaultAdminListen, "the admin port, likewise")
	return cmd
}
