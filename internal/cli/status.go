package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/split"
)

func statusCommand() *cobra.Command {
	return call[control.Status]{
		Use: "status", Short: "Show the health of a gateway and its store",
		Example: "  gateway status\n  gateway status --json | jq .store.state", Path: "/status", Show: showStatus,
	}.command()
}

func showStatus(p *printer, s control.Status) {
	reload := moment(s.LastReload.Time)
	if !s.LastReload.OK {
		reload += ", refused. " + s.LastReload.Error
	}
	log := s.Predictions
	retention := split.Duration(time.Duration(log.RetentionSeconds) * time.Second).String()
	if log.Shortened {
		retention += ", shortened by the size cap"
	}
	size := func(n int64) string { return humanize.Bytes(uint64(n)) }
	p.fields(
		"Version", s.Version,
		"Your role", string(s.Role),
		"Store", s.Store.Kind+", "+s.Store.State,
		"Leader", strconv.FormatBool(s.Leader),
		"File loaded", reload,
		"Predictions", fmt.Sprintf("%s of %s, %s waiting, %d dropped", size(log.StoredBytes), size(log.MaxBytes), size(log.BufferedBytes), log.Dropped),
		"Retention", retention,
		"Spent today", dollars(s.Budget.SpentUSD)+" of "+dollars(&s.Budget.DailyUSD),
	)
	for _, warning := range s.Store.Warnings {
		p.line("\nWarning: %s.", warning)
	}
}
