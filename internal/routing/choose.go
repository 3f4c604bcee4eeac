package routing

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// MaxEntity is the longest entity, in bytes.
const MaxEntity = 4096

// ReasonStopped is why a stopped split chooses its control.
const ReasonStopped split.Reason = "stopped"

// Choice is a variant for one request, before any stored claim has its say.
type Choice struct {
	Arm    int
	Odds   *split.Odds
	Reason split.Reason
	// Entity and Context last as long as the request.
	Entity   []byte
	ByEntity bool
	Context  []float64
	// Secret is set when the entity is a credential, which must not be recorded.
	Secret bool
}

// RequestError is the client's mistake. Code is fixed text.
type RequestError struct{ Code, Message string }

func (e *RequestError) Error() string { return e.Message }

// Choose picks a variant. Its error is a [*RequestError].
func (r *Route) Choose(q *Request, random uint64) (c Choice, err error) {
	if r.Stopped {
		return r.Certain(r.Plan.Control, ReasonStopped), nil
	}
	entity, secret := r.findEntity(q)
	point := random
	switch {
	case r.Spec.Sticky && (len(entity) == 0 || len(entity) > MaxEntity):
		return c, r.entityError(entity)
	case r.Spec.Sticky:
		point = hash(r.Salt, entity)
	case len(entity) > MaxEntity:
		entity = nil
	}

	if r.strategy == split.ByRules {
		c = r.applyRules(q)
	} else if c, err = r.draw(q, point); err != nil {
		return c, err
	}
	c.Entity, c.ByEntity, c.Secret = entity, r.Spec.Sticky, secret
	return c, nil
}

// Certain is the choice of one variant, with no chance involved.
func (r *Route) Certain(arm int, why split.Reason) Choice {
	return Choice{Arm: arm, Odds: r.certain[arm], Reason: why}
}

// Force is the choice of a variant that an admin's call names.
func (r *Route) Force(q *Request, arm int) Choice {
	c := r.Certain(arm, split.ReasonForced)
	c.Entity, c.Secret = q.Entity[:min(len(q.Entity), MaxEntity)], r.hasSecretEntity()
	return c
}

func (r *Route) draw(q *Request, point uint64) (Choice, error) {
	l := &r.shares
	context, err := r.readContext(q)
	if err != nil {
		return Choice{}, err
	}
	if r.Best != nil {
		if best := r.Best(context, mix(point)); best >= 0 && r.Arms[best].Live() {
			l = &r.favoured[best]
		}
	}
	return Choice{Arm: l.draw(point), Odds: l.odds, Reason: split.Reason(r.strategy), Context: context}, nil
}

func (r *Route) findEntity(q *Request) (entity []byte, secret bool) {
	if q.Entity != nil {
		return q.Entity, r.hasSecretEntity()
	}
	for i := range r.entity {
		if entity := r.entity[i].read(q); len(entity) > 0 {
			return entity, r.entity[i].secret
		}
	}
	return nil, false
}

// hasSecretEntity reports whether an entity that stands in for the sources may be a credential.
func (r *Route) hasSecretEntity() bool {
	return slices.ContainsFunc(r.entity, func(s source) bool { return s.secret })
}

func (r *Route) entityError(entity []byte) error {
	if len(entity) > 0 {
		return &RequestError{"entity_too_long", fmt.Sprintf("the entity is longer than %d bytes", MaxEntity)}
	}
	places := make([]string, len(r.entity))
	for i, s := range r.entity {
		places[i] = string(s.text)
	}
	return &RequestError{"missing_entity", fmt.Sprintf(
		"split %q keeps each entity on one variant, but the request names none: looked in %s", r.Spec.Name, strings.Join(places, ", "))}
}

// maxFeature keeps the squares that LinUCB adds up finite.
const maxFeature = 1e100

func (r *Route) readContext(q *Request) ([]float64, error) {
	if q.Context != nil || len(r.context) == 0 {
		return q.Context, nil
	}
	q.context = q.context[:0]
	for i := range r.context {
		x, ok := number(r.context[i].read(q))
		if !ok || math.Abs(x) > maxFeature {
			return nil, &RequestError{"invalid_context", fmt.Sprintf(
				"split %q needs the context feature %s, which is missing or not a finite number", r.Spec.Name, r.context[i].text)}
		}
		q.context = append(q.context, x)
	}
	return q.context, nil
}

// number reads a finite decimal number.
func number(text []byte) (float64, bool) {
	// A failed parse allocates, and "0x1p4" or "inf" is a name rather than a number.
	for _, c := range text {
		if (c < '0' || c > '9') && c != '.' && c != '-' && c != '+' && c|0x20 != 'e' {
			return 0, false
		}
	}
	if len(text) == 0 {
		return 0, false
	}
	x, err := strconv.ParseFloat(string(text), 64)
	return x, err == nil
}
