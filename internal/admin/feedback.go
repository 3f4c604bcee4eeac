package admin

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/store"
)

func (s *Server) addFeedback() {
	// The body is read as on the traffic port, so that one bad item does not refuse the others.
	handle(s, operation{
		ID: "send-feedback", Method: http.MethodPost, Path: "/feedback", MaxBody: control.MaxFeedbackBytes,
		Summary: "Give rewards or labels for one prediction or many",
	}, func(ctx context.Context, in *struct{ RawBody []byte }) (*control.FeedbackAnswer, error) {
		answer, refusal := s.control.SubmitFeedback(ctx, in.RawBody)
		switch {
		case refusal == nil:
			return answer, nil
		case refusal.Status == http.StatusServiceUnavailable:
			return nil, store.ErrUnavailable
		}
		return nil, huma.NewError(refusal.Status, refusal.Message)
	})
	document := s.api.OpenAPI()
	one := document.Components.Schemas.Schema(reflect.TypeFor[control.Feedback](), true, "")
	many := &huma.Schema{Type: huma.TypeArray, Items: one, MaxItems: new(control.MaxFeedbackItems)}
	document.Paths[apiPrefix+"/feedback"].Post.RequestBody.Content = map[string]*huma.MediaType{
		"application/json": {Schema: &huma.Schema{OneOf: []*huma.Schema{one, many}}},
	}
}
