package admin

import (
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
)

func (s *Server) addShadows() {
	handle(s, operation{
		ID: "get-shadows", Method: http.MethodGet, Path: "/splits/{split}/shadows", Role: config.RoleViewer,
		Summary: "Report on the copies sent to shadow variants",
	}, func(ctx context.Context, in *SplitPath) (*control.Shadows, error) {
		return s.control.Shadows(ctx, in.Split)
	})
}
