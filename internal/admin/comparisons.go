package admin

import (
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
)

const maxComparisonBody = 64 << 20

type comparisonPath struct {
	ID string `path:"id"`
}

func (s *Server) addComparisons() {
	handle(s, operation{
		ID: "list-comparisons", Method: http.MethodGet, Path: "/comparisons", Role: config.RoleViewer,
		Summary: "List comparisons, without their turns",
	}, func(_ context.Context, q *control.ComparisonQuery) (control.Page[*control.ComparisonJob], error) {
		return s.control.Comparisons(*q)
	})
	handle(s, operation{
		ID: "start-comparison", Method: http.MethodPost, Path: "/comparisons",
		Summary: "Run scenarios through two variants, in the background", Status: http.StatusAccepted, MaxBody: maxComparisonBody,
	}, func(ctx context.Context, in *struct{ Body control.ComparisonRequest }) (*control.ComparisonJob, error) {
		return s.control.StartComparison(ctx, in.Body)
	})
	handle(s, operation{
		ID: "get-comparison", Method: http.MethodGet, Path: "/comparisons/{id}", Role: config.RoleViewer,
		Summary: "Get a comparison's progress or result",
	}, func(ctx context.Context, in *comparisonPath) (*control.ComparisonJob, error) {
		return s.control.Comparison(ctx, in.ID)
	})
	handle(s, operation{
		ID: "cancel-comparison", Method: http.MethodPost, Path: "/comparisons/{id}/cancel",
		Summary: "End a comparison with what it has finished",
	}, func(ctx context.Context, in *comparisonPath) (*control.ComparisonJob, error) {
		return s.control.CancelComparison(ctx, in.ID)
	})
	handleRaw(s, operation{
		ID: "delete-comparison", Method: http.MethodDelete, Path: "/comparisons/{id}",
		Summary: "Delete a comparison that has ended, and keep its evidence",
	}, func(ctx context.Context, in *comparisonPath) (*struct{}, error) {
		return nil, s.control.DeleteComparison(ctx, in.ID)
	})
}
