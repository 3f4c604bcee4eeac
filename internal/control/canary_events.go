package control

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/split"
)

// tellOfCanary turns a change of a rollout into an event, and its end into evidence.
func (tx *tx) tellOfCanary(before, after *SplitState) {
	was, is := before.Canary, after.Canary
	spent := sync.OnceValue(func() *float64 { return tx.rolloutCost(before) })
	if !is.Began.Equal(was.Began) || is.Candidate.Revision != was.Candidate.Revision {
		if was.StageID() != "" {
			tx.keepCanary(before, "abandoned", tx.c.latestCheck(before), spent())
		}
		after.Canary.SpentUSD, spent = nil, func() *float64 { return nil }
	} else if is.StageID() != was.StageID() {
		after.Canary.SpentUSD = spent()
	}
	kind, message := canaryNews(was, is, tx.now)
	if kind == "" {
		return
	}
	event := Event{Kind: "canary_" + kind, Message: message, Announce: true}
	if decision := is.Decision; decision != nil && !sameJSON(was.Decision, decision) {
		event.Details = details(decision)
		if !decision.Manual {
			event.Reason = decision.Reason
		}
	}
	tx.event(after.ID, event)
	if !is.Open() || is.Settled && !was.Settled {
		tx.keepCanary(after, kind, is.Decision, spent())
	}
}

// canaryNews returns no kind if there is nothing to tell.
func canaryNews(was, is canary.State, now time.Time) (kind, message string) {
	name, entered := is.Candidate.Name, is.Phase != was.Phase
	switch {
	case entered && is.Phase == canary.RolledBack:
		return "rolled_back", fmt.Sprintf("Canary %s was rolled back from %g%% to 0%%.", name, was.Percentage)
	case entered && is.Phase == canary.Promoted:
		return "promoted", fmt.Sprintf("Canary %s was promoted to 100%%.", name)
	case is.StageID() != "" && (was.StageID() == "" || !is.Began.Equal(was.Began)):
		return "started", fmt.Sprintf("Canary %s started at %g%%.", name, is.Percentage)
	case entered && is.Phase == canary.Paused:
		return "paused", fmt.Sprintf("Canary %s was paused at %g%%.", name, is.Percentage)
	case was.Phase == canary.Paused && is.Phase == canary.Progressing:
		return "resumed", fmt.Sprintf("Canary %s was resumed at %g%%.", name, is.Percentage)
	case is.StageID() != "" && is.Percentage != was.Percentage:
		return "stage", fmt.Sprintf("Canary %s moved from %g%% to %g%%.", name, was.Percentage, is.Percentage)
	case is.Settled && !was.Settled:
		return "settled", fmt.Sprintf("Canary %s passed its final stage and stays at %g%%.", name, is.Percentage)
	case is.Alerted && !was.Alerted:
		held := split.Duration(now.Sub(is.Since).Truncate(time.Minute))
		return "held", fmt.Sprintf("Canary %s has been held at %g%% for %s.", name, is.Percentage, held)
	}
	return "", ""
}

// canaryResult is what a rollout leaves as evidence.
type canaryResult struct {
	Candidate split.Arm     `json:"candidate"`
	Control   split.Arm     `json:"control"`
	Began     time.Time     `json:"began"`
	LastCheck *canary.Check `json:"last_check"`
}

func (tx *tx) keepCanary(s *SplitState, verdict string, check *canary.Check, cost *float64) {
	state := s.Canary
	tx.keep(Evidence{
		Kind: "canary", ID: fmt.Sprintf("%s-%x", state.Candidate.Revision, tx.now.UnixMicro()),
		Name: state.Candidate.Name, Split: s.Spec.Name, Verdict: verdict, CostUSD: cost,
		Settings: details(s.Spec.CanarySettings()),
		Result:   details(canaryResult{state.Candidate, state.Control, state.Began, check}),
	})
}

// rolloutCost is what the requests of both sides have cost so far, or nil if none had a price.
func (tx *tx) rolloutCost(s *SplitState) *float64 {
	cost := s.Canary.SpentUSD
	if s.Canary.StageID() != "" {
		tx.c.readTogether(tx.ctx, []sheetRead{stageRead(s, tx.now, func(e *canary.Evidence) {
			if e.Candidate.Billed+e.Control.Billed > 0 {
				cost = addCosts(cost, new(e.Candidate.Spent+e.Control.Spent))
			}
		})})
	}
	return cost
}

// addCosts is nil only if both costs are unknown.
func addCosts(a, b *float64) *float64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}
