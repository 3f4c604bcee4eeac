package admin

import (
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

func (s *Server) addSplits() {
	s.addSplitDefinitions()
	s.addSplitMoves()
	s.addSplitFigures()
}

func (s *Server) addSplitDefinitions() {
	handle(s, operation{
		ID: "list-splits", Method: http.MethodGet, Path: "/splits", Role: config.RoleViewer,
		Summary: "List splits, sorted by updated_at, created_at, name, strategy or total_requests",
	}, func(ctx context.Context, in *control.SplitQuery) (control.Page[*control.Split], error) {
		return s.control.ListSplits(ctx, *in)
	})
	handle(s, operation{
		ID: "create-split", Method: http.MethodPost, Path: "/splits", Status: http.StatusCreated,
		Summary: "Register a split",
	}, func(ctx context.Context, in *struct{ Body split.Spec }) (*control.Split, error) {
		return s.control.CreateSplit(ctx, &in.Body)
	})
	handle(s, operation{
		ID: "get-split", Method: http.MethodGet, Path: "/splits/{split}", Role: config.RoleViewer,
		Summary: "Show a split",
	}, func(ctx context.Context, in *SplitPath) (*control.Split, error) {
		return s.control.GetSplit(ctx, in.Split)
	})
	handle(s, operation{
		ID: "patch-split", Method: http.MethodPatch, Path: "/splits/{split}",
		Summary: "Change a split's name, description, tags or workspace",
	}, func(ctx context.Context, in *struct {
		SplitPath
		Body control.SplitPatch
	}) (*control.Split, error) {
		return s.control.PatchSplit(ctx, in.Split, in.Body)
	})
	handleRaw(s, operation{
		ID: "delete-split", Method: http.MethodDelete, Path: "/splits/{split}",
		Summary: "Delete a split, and keep its predictions",
	}, func(ctx context.Context, in *SplitPath) (*struct{}, error) {
		return nil, s.control.DeleteSplit(ctx, in.Split)
	})
}

func (s *Server) addSplitMoves() {
	for _, move := range []struct {
		verb, summary string
		run           func(context.Context, string) (*control.Split, error)
	}{
		{"deploy", "Check a split's backends and give it traffic", s.control.DeploySplit},
		{"stop", "Send a split's traffic to its control, uncounted", s.control.StopSplit},
		{"start", "Clear a stop", s.control.StartSplit},
	} {
		handle(s, operation{
			ID: move.verb + "-split", Method: http.MethodPost, Path: "/splits/{split}/" + move.verb, Summary: move.summary,
		}, func(ctx context.Context, in *SplitPath) (*control.Split, error) {
			return move.run(ctx, in.Split)
		})
	}
	handle(s, operation{
		ID: "patch-variant", Method: http.MethodPatch, Path: "/splits/{split}/variants/{variant}",
		Summary: "Set a variant's share, or enable or disable it",
	}, func(ctx context.Context, in *struct {
		SplitPath
		Variant string `path:"variant"`
		Body    control.VariantPatch
	}) (*control.Split, error) {
		return s.control.PatchVariant(ctx, in.Split, in.Variant, in.Body)
	})
}

func (s *Server) addSplitFigures() {
	handle(s, operation{
		ID: "get-metrics", Method: http.MethodGet, Path: "/splits/{split}/metrics", Role: config.RoleViewer,
		Summary: "Show a split's totals since its creation",
	}, func(ctx context.Context, in *SplitPath) (*tally.Totals, error) {
		return s.control.Metrics(ctx, in.Split)
	})
	handle(s, operation{
		ID: "get-traffic", Method: http.MethodGet, Path: "/splits/{split}/traffic", Role: config.RoleViewer,
		Summary: "Show a split's traffic over time",
	}, func(ctx context.Context, in *struct {
		SplitPath
		control.TrafficQuery
	}) (*control.SplitTraffic, error) {
		return s.control.Traffic(ctx, in.Split, in.TrafficQuery)
	})
	handle(s, operation{
		ID: "list-events", Method: http.MethodGet, Path: "/splits/{split}/events", Role: config.RoleViewer,
		Summary: "List who or what changed a split, sorted by time, kind or actor",
	}, func(ctx context.Context, in *struct {
		SplitPath
		control.ListQuery
	}) (control.Page[control.Event], error) {
		return s.control.Events(ctx, in.Split, in.ListQuery)
	})
}
