package control

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/turnout-gateway/turnout/internal/experiment"
	"github.com/turnout-gateway/turnout/internal/store"
)

// experimentHistoryTable holds each experiment's history, by id. It is only
// drawn, never decided on, so it is not mirrored.
const experimentHistoryTable = "experiment_history"

// experimentWatcher is the leader's work on running experiments.
type experimentWatcher struct {
	c *Control
	// snapshots holds when each one's history last grew.
	snapshots map[string]time.Time
}

// decide leaves whatever fails to the next tick. The store's outages are reported elsewhere.
func (w *experimentWatcher) decide(ctx context.Context, now time.Time) {
	running := slices.DeleteFunc(w.c.experiments.all(), func(e *experiment.Experiment) bool { return e.Status != experiment.Running })
	if len(running) == 0 {
		return
	}
	analyses, err := w.c.analyseExperiments(ctx, now, running...)
	if err != nil {
		w.c.log.Debug("experiments could not be analysed", "error", err)
		return
	}
	snapshots := make(map[string]time.Time, len(running))
	for i, e := range running {
		a := analyses[i]
		snapshots[e.ID] = w.snapshots[e.ID]
		if (a.Due != "" || e.SnapshotDue(snapshots[e.ID], now)) && w.c.extendExperimentHistory(ctx, e.ID, a, now) == nil {
			snapshots[e.ID] = now
		}
		if a.Due == "" {
			continue
		}
		// Only a running experiment concludes, so a former leader's attempt changes nothing.
		_, err := w.c.changeExperiment(ctx, e.ID, func(tx *tx, e *experiment.Experiment) error {
			return tx.concludeExperiment(e, a, a.Due)
		})
		if err != nil {
			w.c.log.Debug("an experiment was not concluded", "experiment", e.ID, "error", err)
		}
	}
	w.snapshots = snapshots
}

func (c *Control) experimentHistory(ctx context.Context, id string) (history experiment.History, version int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	items, err := c.store.Get(ctx, experimentHistoryTable, id)
	if err != nil {
		return nil, 0, err
	}
	history = experiment.History{}
	if items[0].Version > 0 {
		err = json.Unmarshal(items[0].Value, &history)
	}
	return history, items[0].Version, err
}

func (c *Control) extendExperimentHistory(ctx context.Context, id string, a *experiment.Analysis, now time.Time) error {
	history, version, err := c.experimentHistory(ctx, id)
	if err != nil {
		return err
	}
	longer, grew := history.With(a, now.UTC())
	if !grew {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return c.store.Commit(ctx, store.Batch{
		Expects: []store.Expect{{Table: experimentHistoryTable, Key: id, Version: version}},
		Writes:  []store.Write{{Table: experimentHistoryTable, Key: id, Value: details(longer)}},
	})
}

func (tx *tx) forgetExperimentHistory(id string) {
	tx.write(store.Write{Op: store.Delete, Table: experimentHistoryTable, Key: id})
}
