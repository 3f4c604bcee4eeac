package admin

import (
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/split"
)

type experimentPath struct {
	ID string `path:"id" doc:"The experiment's id, or its name if that is unambiguous."`
}

type experimentsInput struct {
	control.ExperimentQuery
	Split string `query:"split" doc:"A split's name or id."`
}

type splitExperimentsInput struct {
	SplitPath
	control.ExperimentQuery
}

type newExperimentInput struct {
	SplitPath
	Body split.ExperimentSpec
}

func (s *Server) addExperiments() {
	c := s.control
	handle(s, operation{
		ID: "list-experiments", Method: http.MethodGet, Path: "/experiments", Role: config.RoleViewer,
		Summary: "List the experiments of all splits, each with its latest result",
	}, func(ctx context.Context, in *experimentsInput) (control.Page[control.Experiment], error) {
		return c.Experiments(ctx, in.Split, in.ExperimentQuery)
	})
	handle(s, operation{
		ID: "list-split-experiments", Method: http.MethodGet, Path: "/splits/{split}/experiments", Role: config.RoleViewer,
		Summary: "List a split's experiments, each with its latest result",
	}, func(ctx context.Context, in *splitExperimentsInput) (control.Page[control.Experiment], error) {
		return c.Experiments(ctx, in.Split, in.ExperimentQuery)
	})
	handle(s, operation{
		ID: "create-experiment", Method: http.MethodPost, Path: "/splits/{split}/experiments", Status: http.StatusCreated,
		Summary: "Create a draft experiment",
	}, func(ctx context.Context, in *newExperimentInput) (*control.Experiment, error) {
		return c.CreateExperiment(ctx, in.Split, in.Body)
	})
	handleRaw(s, operation{
		ID: "delete-experiment", Method: http.MethodDelete, Path: "/experiments/{id}",
		Summary: "Delete an experiment, keeping the predictions",
	}, func(ctx context.Context, in *experimentPath) (*struct{}, error) {
		return nil, c.DeleteExperiment(ctx, in.ID)
	})
	handleExperiment(s, operation{
		ID: "get-experiment", Method: http.MethodGet, Role: config.RoleViewer, Summary: "Get an experiment",
	}, c.Experiment)
	handleExperiment(s, operation{
		ID: "analyse-experiment", Method: http.MethodGet, Path: "/analysis", Role: config.RoleViewer,
		Summary: "Analyse an experiment; valid however often it is asked",
	}, c.ExperimentAnalysis)
	handleExperiment(s, operation{
		ID: "start-experiment", Method: http.MethodPost, Path: "/start", Summary: "Start a draft",
	}, c.StartExperiment)
	handleExperiment(s, operation{
		ID: "stop-experiment", Method: http.MethodPost, Path: "/stop", Summary: "Cancel a running experiment",
	}, c.StopExperiment)
	handleExperiment(s, operation{
		ID: "conclude-experiment", Method: http.MethodPost, Path: "/conclude", Summary: "Complete a running experiment with its present verdict",
	}, c.ConcludeExperiment)
	handleExperiment(s, operation{
		ID: "roll-out-experiment", Method: http.MethodPost, Path: "/rollout", Summary: "Give the winner all traffic, pinned entities included",
	}, c.RollOutExperiment)
}

// handleExperiment adds a call whose path is below one experiment's.
func handleExperiment[Out any](s *Server, op operation, run func(ctx context.Context, ref string) (Out, error)) {
	op.Path = "/experiments/{id}" + op.Path
	handle(s, op, func(ctx context.Context, in *experimentPath) (Out, error) { return run(ctx, in.ID) })
}
