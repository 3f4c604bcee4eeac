package admin

import (
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
)

func (s *Server) addPredict() {
	handle(s, operation{
		ID: "predict", Method: http.MethodPost, Path: "/splits/{split}/predict", MaxBody: config.DefaultMaxBody,
		Summary: "Send a request through a split",
	}, func(ctx context.Context, in *struct {
		SplitPath
		Body control.PredictRequest
	}) (*control.PredictAnswer, error) {
		return s.control.Predict(ctx, in.Split, in.Body)
	})
	handle(s, operation{
		ID: "explain", Method: http.MethodGet, Path: "/splits/{split}/explain", Role: config.RoleViewer,
		Summary: "Say which variant a request would get, and assign nothing",
	}, func(ctx context.Context, in *struct {
		SplitPath
		control.ExplainQuery
	}) (*control.Explanation, error) {
		return s.control.Explain(ctx, in.Split, in.ExplainQuery)
	})
}
