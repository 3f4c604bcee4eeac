package admin

import (
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
)

func (s *Server) addStatus() {
	handle(s, operation{
		ID: "get-status", Method: http.MethodGet, Path: "/status", Role: config.RoleViewer,
		Summary: "Show the health of this replica",
	}, func(ctx context.Context, _ *struct{}) (*control.Status, error) {
		return s.control.Status(ctx), nil
	})
}
