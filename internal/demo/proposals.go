package demo

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// ideas are tried in turn. The second keeps the default grace period, so that a
// visitor who comes late still finds something to veto.
var ideas = []string{
	`"param": "model", "variant_a": "gpt-4.1", "variant_b": "gpt-4.1-mini", "primary_metric": "cost", "grace_period": "25s",
	 "hypothesis": "Replies only restate the shop's policy, so the smaller model should do, at a fraction of the cost."`,
	`"param": "temperature", "variant_a": 0.7, "variant_b": 0.2, "primary_metric": "reward",
	 "hypothesis": "At a lower temperature, replies should stay closer to the shop's policy."`,
}

// propose plays an agent that improves a split within the gateway's limits.
func propose(ctx context.Context, s *stage, split string) error {
	for _, idea := range ideas {
		r, err := s.api(ctx, http.MethodPost, "/proposals", fmt.Appendf(nil, `{"split": %q, %s}`, split, idea))
		if err != nil {
			return err
		}
		path := "/proposals/" + r.get("id").Str
		if err := try(ctx, s, path); err != nil {
			// A move is refused after a visitor's veto or a spent budget, which is no fault.
			if r, _ := s.api(ctx, http.MethodGet, path, nil); r.get("ended_at").Str == "" {
				return err
			}
		}
	}
	return nil
}

// try takes a proposal from its start to its verdict.
func try(ctx context.Context, s *stage, path string) error {
	ended := func(r reply) bool { return r.get("ended_at").Str != "" }
	if _, err := s.api(ctx, http.MethodPost, path+"/start", nil); err != nil {
		return err
	}
	if _, err := s.await(ctx, path, func(r reply) bool { return ended(r) || time.Now().After(r.get("grace_ends_at").Time()) }); err != nil {
		return err
	}
	if _, err := s.api(ctx, http.MethodPost, path+"/activate", nil); err != nil {
		return err
	}
	r, err := s.await(ctx, path, func(r reply) bool { return ended(r) || r.get("analysis.winner").Str != "" })
	if err != nil {
		return err
	}
	_, err = s.api(ctx, http.MethodPost, path+"/conclude", encode(map[string]string{"verdict": r.get("analysis.reason").Str}))
	return err
}
