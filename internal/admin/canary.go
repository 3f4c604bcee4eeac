package admin

import (
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/control"
)

func (s *Server) addCanaries() {
	for _, command := range canary.Commands {
		op := operation{
			ID: string(command) + "-canary", Method: http.MethodPost,
			Path: "/splits/{split}/canary/" + string(command), Summary: command.Summary(),
		}
		handle(s, op, func(ctx context.Context, in *SplitPath) (*control.Split, error) {
			return s.control.SteerCanary(ctx, in.Split, command)
		})
	}
}
