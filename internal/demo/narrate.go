package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const pollInterval = 500 * time.Millisecond

func (s *stage) introduce() {
	s.say(`Turnout demo: a real gateway, with simulated backends and customers. No model is called.

  Dashboard  %s
  Try        curl -i %s/v1/chat/completions -H 'X-Entity-Id: user-42' \
               -d '{"messages": [{"role": "user", "content": "How do I return a jacket?"}]}'

In the next minute:`, s.admin, s.traffic)
	for _, story := range stories {
		s.say("  %-16s %s", story.split, story.plot)
	}
	s.say("\nCtrl-C ends the demo and removes its data.\n")
}

// tell prints a line about a split, with the time since the start.
func (s *stage) tell(split, format string, args ...any) {
	s.speaking.Lock()
	defer s.speaking.Unlock()
	age := int(time.Since(s.began).Seconds())
	s.say("%2d:%02d  %-16s %s", age/60, age%60, split, fmt.Sprintf(format, args...))
}

// narrateEvents tells what happens to a split, in the gateway's own words.
func (s *stage) narrateEvents(ctx context.Context, split string) {
	told := map[string]bool{}
	for pause(ctx, pollInterval) {
		page, err := s.api(ctx, http.MethodGet, "/splits/"+split+"/events?limit=20", nil)
		if err != nil {
			continue // a visitor may have deleted the split
		}
		for _, event := range slices.Backward(page.get("items").Array()) {
			if id := event.Get("id").Str; !told[id] && event.Get("actor").Str != "file" {
				told[id] = true
				text := event.Get("message").Str
				if reason := event.Get("reason").Str; reason != "" {
					text += " Why: " + reason
				}
				s.tell(split, "%s", text)
			}
		}
	}
}

// follow plays the part of a story that leaves no event.
func (s *stage) follow(ctx context.Context, story story) {
	if err := story.follow(ctx, s, story.split); err != nil && ctx.Err() == nil {
		s.tell(story.split, "This story stopped: %v", err)
	}
}

// await gets a path of the admin API until its answer is ready.
func (s *stage) await(ctx context.Context, path string, ready func(reply) bool) (reply, error) {
	for pause(ctx, pollInterval) {
		if r, err := s.api(ctx, http.MethodGet, path, nil); err != nil || ready(r) {
			return r, err
		}
	}
	return reply{}, ctx.Err()
}
