package proxy

import (
	"math/rand/v2"
	"net/http"

	"github.com/turnout-gateway/turnout/internal/protocol"
	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/sticky"
)

// assign chooses the request's variant and makes the request that it gets.
func (x *exchange) assign(r *route) error {
	choice, err := r.Choose(&x.in, rand.Uint64())
	if err == nil {
		drawn := x.stick(r, &choice)
		err = x.adopt(r, choice)
		x.record.Drawn = drawn
	}
	if err == nil && r.spread && !choice.ByEntity && x.record.Odds.Of(x.target.arm.Name) < 1 && x.stateful() {
		err = errScattered
	}
	// A proposal must do no harm: what it cannot take or pay for goes on as before.
	if r.otherwise != nil && (err != nil || !x.reserve(r.Purse)) {
		return x.assign(r.otherwise)
	}
	if err != nil {
		return err
	}
	x.begin()
	if !r.Stopped {
		x.judged = r.Spec.Judge != nil && x.Sampler != nil && rand.Float64() < r.Spec.Judge.Sample
		x.startShadows()
	}
	return nil
}

// stick lets the entity's claim overrule the choice, and reports whether this
// request made a new assignment.
func (x *exchange) stick(r *route, c *routing.Choice) (drawn bool) {
	if !r.Claims {
		return !c.ByEntity
	}
	arm := &r.Arms[c.Arm]
	x.ask = sticky.Ask{
		Salt: r.Salt, Entity: c.Entity, Now: x.record.Time, TTL: r.Spec.StickyTTL.Or(split.DefaultStickyTTL),
		Proposed: sticky.Claim{Variant: arm.Name, Odds: c.Odds}, Holds: arm.Holds,
	}
	claim, how := x.Sticky.Resolve(&x.ask)
	if pinned := r.Spec.Index(claim.Variant); pinned >= 0 {
		c.Arm, c.Odds = pinned, claim.Odds
	}
	switch how {
	case sticky.Remembered:
		c.Reason = split.ReasonSticky
	case sticky.Hashed:
		c.Reason = split.ReasonStoreAway
	}
	return how == sticky.Won
}

// adopt makes a choice the exchange's own.
func (x *exchange) adopt(r *route, c routing.Choice) (err error) {
	x.route, x.target = r, &r.targets[c.Arm]
	p := &x.record
	p.Plan, p.Odds, p.Arm, p.ServedBy, p.Reason = r.Plan, c.Odds, c.Arm, c.Arm, c.Reason
	p.Entity, p.ByEntity, p.Context = c.Entity, c.ByEntity, c.Context
	if c.Secret && len(c.Entity) > 0 {
		p.Entity = split.Fingerprint(c.Entity)
	}
	x.rewritten, err = x.rewrite(x.target)
	return err
}

// rewriteSlack is room for what a variant adds, which saves copying a large body twice.
const rewriteSlack = 2 << 10

func (x *exchange) rewrite(t *target) (protocol.Rewritten, error) {
	path := x.in.Path
	if t.path != nil {
		path = t.path
	}
	x.api = protocol.Detect(path)
	spec, rewriter := t.backend.Spec, t.arm.Rewriter
	if !rewriter.Changes() && !spec.Protocol.IsLLM() && len(spec.Prices) == 0 {
		return protocol.Rewritten{}, nil
	}
	document := x.in.Document()
	if x.undecoded != nil && rewriter.Changes() {
		return protocol.Rewritten{}, x.undecoded
	}
	var dst []byte
	// Even a variant that changes nothing may have to ask for a stream's usage.
	if size := len(x.decodedBody()) + rewriteSlack; rewriter.Changes() || size <= smallBody {
		var err error
		if dst, err = x.hold(size); err != nil {
			return protocol.Rewritten{}, err
		}
	}
	rewritten, err := rewriter.Rewrite(dst, document, x.api)
	if err != nil {
		return rewritten, &Refusal{http.StatusBadRequest, "invalid_body", err.Error()}
	}
	return rewritten, nil
}

// stateful reports whether only one backend can answer the request.
func (x *exchange) stateful() bool {
	return x.api == protocol.Responses && protocol.RefersToState(x.in.Document(), x.api)
}

// reserve sets aside the most that the call can cost, and reports whether it may be made.
func (x *exchange) reserve(purse split.Purse) bool {
	spec := x.target.backend.Spec
	if !spec.Protocol.IsLLM() && len(spec.Prices) == 0 {
		return true // a classic model has no price by the call
	}
	price, priced := x.target.backend.Price(x.rewritten.Model)
	ceiling, bounded := protocol.Ceiling(x.rewritten.Body, x.api, &price)
	// A proposal's budget is hard. For a shadow, an estimate of an unlimited answer will do.
	if !priced || (!bounded && x.record.Reason != split.ReasonShadow) || purse == nil || !purse.Reserve(ceiling) {
		return false
	}
	x.purse, x.reserved = purse, ceiling
	return true
}

// begin numbers the prediction. From here on, finish records it.
func (x *exchange) begin() {
	x.begun = true
	if x.counted() {
		x.Ledger.Begin(&x.record)
		x.id = x.Ledger.AppendID(x.id[:0], &x.record)
	}
}
