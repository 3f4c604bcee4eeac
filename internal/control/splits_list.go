package control

import (
	"context"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// SplitQuery filters the list of splits.
type SplitQuery struct {
	ListQuery
	Status    SplitStatus    `query:"status" enum:"registered,deploying,running,stopped,failed"`
	Strategy  split.Strategy `query:"strategy" enum:"uniform,weighted,rules,bandit,canary"`
	Backend   string         `query:"backend" doc:"Splits with a variant on this backend."`
	Model     string         `query:"model" doc:"Splits that match this model, or have a variant that sets it."`
	Workspace string         `query:"workspace"`
}

func (q *SplitQuery) admits(s *SplitState) bool {
	uses := func(test func(split.Variant) bool) bool { return slices.ContainsFunc(s.Spec.Variants, test) }
	return (q.Status == "" || q.Status == s.Status) &&
		(q.Strategy == "" || q.Strategy == s.Spec.EffectiveStrategy()) &&
		(q.Workspace == "" || q.Workspace == s.Spec.Workspace) &&
		(q.Backend == "" || uses(func(v split.Variant) bool { return v.Backend == q.Backend })) &&
		(q.Model == "" || q.Model == s.Spec.Match.Model || uses(func(v split.Variant) bool { return v.Model == q.Model }))
}

// ListSplits returns a page of splits, by default the last changed first.
func (c *Control) ListSplits(ctx context.Context, q SplitQuery) (Page[*Split], error) {
	states := slices.DeleteFunc(slices.Clone(c.liveSplits()), func(s *SplitState) bool { return !q.admits(s) })
	requests := map[string]int64{}
	if strings.TrimPrefix(q.Sort, "-") == "total_requests" {
		totals, err := c.totals(ctx, states)
		if err != nil {
			return Page[*Split]{}, err
		}
		for i, s := range states {
			requests[s.ID] = totals[i].Total.Requests
		}
	}
	page, err := splitListing(requests).page(states, q.ListQuery)
	return Page[*Split]{Items: c.withRecent(ctx, c.presentAll(ctx, page.Items)...), NextCursor: page.NextCursor}, err
}

func splitListing(requests map[string]int64) listing[*SplitState] {
	return listing[*SplitState]{
		id: func(s *SplitState) string { return s.ID },
		text: func(s *SplitState) []string {
			texts := append([]string{s.Spec.Name, s.Spec.Description, s.Spec.Workspace}, s.Spec.Tags...)
			for _, v := range s.Spec.Variants {
				texts = append(texts, v.Name, v.Backend, v.Model)
			}
			return texts
		},
		sorts: map[string]func(*SplitState) string{
			"updated_at":     func(s *SplitState) string { return timeKey(s.UpdatedAt) },
			"created_at":     func(s *SplitState) string { return timeKey(s.CreatedAt) },
			"name":           func(s *SplitState) string { return strings.ToLower(s.Spec.Name) },
			"strategy":       func(s *SplitState) string { return string(s.Spec.EffectiveStrategy()) },
			"total_requests": func(s *SplitState) string { return numberKey(requests[s.ID]) },
		},
		defaultSort: "-updated_at",
	}
}
