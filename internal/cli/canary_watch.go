package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/control"
)

const (
	// watchReminder is how often a watch repeats itself while nothing moves.
	watchReminder = 30 * time.Second
	// watchPatience lets a watch outlast a gateway's restart.
	watchPatience = time.Minute
	watchCallTime = 10 * time.Second
)

// canaryWatch follows one rollout to its end.
type canaryWatch struct {
	api      *client
	p        *printer
	split    string
	interval time.Duration
	asJSON   bool

	position          string
	printed, answered time.Time
}

func watchCanaryCommand() *cobra.Command {
	var w canaryWatch
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "watch SPLIT",
		Short: "Follow a canary until it is promoted or rolled back",
		Long: "Watch prints each change of stage. It exits with 0 when the candidate is promoted, or has passed a final stage\n" +
			"below 100%, and with 1 when it is rolled back or the timeout ends. With --json it prints only the last state.",
		Example: "  gateway canary watch chat --timeout 2h",
		Args:    namedArgs, ValidArgsFunction: completeArguments,
	}
	cmd.Flags().DurationVar(&w.interval, "interval", time.Second, "how often to ask")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "fail if there is no verdict by then (default: never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if w.interval <= 0 || timeout < 0 {
			return errors.New("--interval and --timeout must be above 0")
		}
		if w.api, err = newClient(cmd); err != nil {
			return err
		}
		w.p, w.split, w.asJSON = newPrinter(cmd), args[0], wantsJSON(cmd)
		ctx := cmd.Context()
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s have passed", timeout))
			defer cancel()
		}
		return w.run(ctx)
	}
	return cmd
}

func (w *canaryWatch) run(ctx context.Context) error {
	for {
		if ended, err := w.poll(ctx); ended {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the canary has no verdict yet, and goes on: %w", context.Cause(ctx))
		case <-time.After(w.interval):
		}
	}
}

func (w *canaryWatch) poll(ctx context.Context) (ended bool, err error) {
	callCtx, cancel := context.WithTimeout(ctx, watchCallTime)
	defer cancel()
	s, raw, err := ask[control.Split](callCtx, w.api, getSplit(w.split))
	if err != nil {
		lasting := !mayPass(err) || time.Since(w.answered) > watchPatience
		return lasting && ctx.Err() == nil, err
	}
	if err := requireCanary(s); err != nil {
		return true, err
	}
	w.answered = time.Now()
	status := s.CanaryStatus
	ended = status.State == canary.Promoted || status.State == canary.RolledBack || status.Settled
	if !w.asJSON {
		w.report(status, ended)
	} else if ended {
		w.p.json(raw)
	}
	if status.State == canary.RolledBack {
		return true, fmt.Errorf("canary %s was rolled back: %s", status.Candidate, status.LastCheck.Reason)
	}
	return ended, nil
}

func (w *canaryWatch) report(status *control.CanaryStatus, ended bool) {
	if position := status.Candidate + " " + canaryPosition(status); ended || position != w.position || time.Since(w.printed) >= watchReminder {
		w.position, w.printed = position, time.Now()
		w.p.line("%s  %s: %s", w.printed.Format(time.TimeOnly), position, status.LastCheck.Reason)
	}
	if ended {
		showGuardrails(w.p, status.LastCheck.Guardrails)
	}
}
