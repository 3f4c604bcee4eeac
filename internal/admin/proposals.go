package admin

import (
	"cmp"
	"context"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/proposal"
)

// ProposalPath is the input of a call on one proposal.
type ProposalPath struct {
	ID string `path:"id" doc:"The proposal's id."`
}

type proposalInput[Body any] struct {
	ProposalPath
	Body Body
}

type measurementsInput struct {
	ProposalPath
	control.ListQuery
}

func (s *Server) addProposals() {
	c := s.control
	read := func(id, path, summary string) operation {
		return operation{ID: id, Method: http.MethodGet, Path: path, Role: config.RoleViewer, Summary: summary}
	}
	handle(s, read("search-evidence", "/evidence", "Search what ended proposals, experiments, canaries and comparisons have shown"),
		func(ctx context.Context, q *control.EvidenceQuery) (control.Page[control.Evidence], error) {
			return c.SearchEvidence(ctx, *q)
		})
	handle(s, read("list-proposals", "/proposals", "List proposals"),
		func(ctx context.Context, q *control.ProposalQuery) (control.Page[*control.Proposal], error) {
			return c.Proposals(ctx, *q)
		})
	handle(s, read("get-proposal", "/proposals/{id}", "Get a proposal with its cost, its measurements' summary and the analysis of its live traffic"),
		func(ctx context.Context, in *ProposalPath) (*control.Proposal, error) { return c.Proposal(ctx, in.ID) })
	handle(s, read("list-measurements", "/proposals/{id}/measurements", "List a proposal's measurements"),
		func(ctx context.Context, in *measurementsInput) (control.Page[control.Measurement], error) {
			return c.Measurements(ctx, in.ID, in.ListQuery)
		})
	handle(s, operation{
		ID: "create-proposal", Method: http.MethodPost, Path: "/proposals", Role: config.RoleAgent, Status: http.StatusCreated,
		Summary: "Propose to test two values of one parameter; nothing happens until it is started and activated",
	}, func(ctx context.Context, in *struct{ Body control.NewProposal }) (*control.Proposal, error) {
		return c.Propose(ctx, in.Body)
	})
	s.addProposalMoves()
}

func (s *Server) addProposalMoves() {
	c := s.control
	move := func(verb string, role config.Role, summary string) operation {
		return operation{ID: verb + "-proposal", Method: http.MethodPost, Path: "/proposals/{id}/" + verb, Role: role, Summary: summary}
	}
	handle(s, move("start", config.RoleAgent, "Open a proposal's grace period, in which a person may veto it"),
		func(ctx context.Context, in *ProposalPath) (*control.Proposal, error) {
			return c.StartProposal(ctx, in.ID)
		})
	handle(s, move("activate", config.RoleAgent, "Run a proposal whose grace period is over"),
		func(ctx context.Context, in *ProposalPath) (*control.Proposal, error) {
			return c.ActivateProposal(ctx, in.ID)
		})
	handle(s, move("measure", config.RoleAgent, "Add one paired measurement to a running proposal"),
		func(ctx context.Context, in *proposalInput[proposal.Measurement]) (*control.Measured, error) {
			return c.MeasureProposal(ctx, in.ID, in.Body)
		})
	handle(s, move("conclude", config.RoleAgent, "End a running proposal with a verdict; its split is again as before"),
		func(ctx context.Context, in *proposalInput[control.Conclusion]) (*control.Proposal, error) {
			return c.ConcludeProposal(ctx, in.ID, in.Body.Verdict)
		})
	handle(s, move("veto", config.RoleAgent, "End any unfinished proposal, with a reason"),
		func(ctx context.Context, in *proposalInput[*control.Veto]) (*control.Proposal, error) {
			return c.VetoProposal(ctx, in.ID, cmp.Or(cmp.Or(in.Body, &control.Veto{}).Reason, control.CallerOf(ctx).Reason))
		})
	handle(s, move("adopt", config.RoleAdmin, "Make a proposal's winning value the split's own"),
		func(ctx context.Context, in *proposalInput[*control.Adoption]) (*control.Proposal, error) {
			return c.AdoptProposal(ctx, in.ID, cmp.Or(in.Body, &control.Adoption{}).Variant)
		})
}
