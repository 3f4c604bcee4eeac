package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/app"
	"github.com/turnout-gateway/turnout/internal/config"
)

// watchInterval is short enough for a save to take effect within a second, and
// long enough for a file that is written in pieces to be whole at the second look.
const watchInterval = 400 * time.Millisecond

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: "Serve runs the gateway, and reloads its file when that changes or on SIGHUP.\n" +
			"SIGTERM or Ctrl-C lets requests in flight finish first; a second one stops at once.",
		Example: "  gateway serve\n  gateway serve -c /etc/turnout/config.yaml --listen 127.0.0.1:8081",
		Args:    namedArgs,
	}
	path := addConfigFlag(cmd)
	config.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return serve(cmd.Context(), &config.Watcher{Path: *path, Flags: cmd.Flags(), Every: watchInterval})
	}
	return cmd
}

func serve(ctx context.Context, watcher *config.Watcher) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP) // for good: unheeded, it would end the start or the drain
	file, err := watcher.Load()
	if err != nil {
		return explainMistakes(err)
	}
	gateway, err := app.Start(ctx, file, app.Options{Version: version()})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go watcher.Watch(ctx, hangups, func(file *config.File, err error) {
		if err != nil {
			gateway.ReloadFailed(err)
			return
		}
		_ = gateway.Reload(file) // it reports its own failure
	})
	select {
	case <-ctx.Done():
		gateway.Log().Info("stopping once the requests in flight have ended; signal again to stop at once")
	case err = <-gateway.Failed():
	}
	return errors.Join(err, gateway.Shutdown(context.WithoutCancel(ctx)))
}
