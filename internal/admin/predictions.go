package admin

import (
	"context"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
)

func (s *Server) addPredictions() {
	handle(s, operation{
		ID: "list-predictions", Method: http.MethodGet, Path: "/splits/{split}/predictions", Role: config.RoleViewer,
		Summary: "List a split's predictions, newest first",
	}, func(ctx context.Context, in *struct {
		SplitPath
		control.PredictionQuery
	}) (control.Page[*control.Prediction], error) {
		return s.control.Predictions(ctx, in.Split, in.PredictionQuery)
	})
	handleRaw(s, operation{
		ID: "export-predictions", Method: http.MethodGet, Path: "/splits/{split}/predictions/export", Role: config.RoleViewer,
		Summary: "Stream a split's predictions as JSON Lines or CSV",
	}, s.exportPredictions)
	handle(s, operation{
		ID: "get-prediction", Method: http.MethodGet, Path: "/predictions/{id}", Role: config.RoleViewer,
		Summary: "Show a prediction, and to an admin its recorded bodies",
	}, func(ctx context.Context, in *struct {
		ID string `path:"id"`
	}) (*control.Prediction, error) {
		return s.control.Prediction(ctx, in.ID)
	})
}

func (s *Server) exportPredictions(ctx context.Context, in *struct {
	SplitPath
	control.ExportQuery
}) (*huma.StreamResponse, error) {
	write, err := s.control.ExportPredictions(ctx, in.Split, in.ExportQuery)
	contentType, name := "application/x-ndjson", in.Split+"-predictions.jsonl"
	if in.Format == "csv" {
		contentType, name = "text/csv; charset=utf-8", in.Split+"-predictions.csv"
	}
	return &huma.StreamResponse{Body: func(w huma.Context) {
		w.SetHeader("Content-Type", contentType)
		w.SetHeader("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		if write(w.BodyWriter()) != nil {
			panic(http.ErrAbortHandler) // breaks the connection, so that a part never passes for the whole
		}
	}}, err
}
