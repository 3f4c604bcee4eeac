package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

// Call is a request that an admin sends to one split.
type Call struct {
	SplitID, Entity string
	// Variant, when set, is forced, and the prediction enters no statistic.
	Variant string
	// Path defaults to the split's prefix, or to its backend's chat endpoint.
	Path    string
	Headers map[string]string
	Body    []byte
}

// Answer is what a backend said to a [Call].
type Answer struct {
	Status      int
	ContentType string
	Body        []byte
	// PredictionID is empty for a stopped split. Variant is the one that answered.
	PredictionID, Variant string
	Reason                split.Reason
}

// Explanation says where a [Call] would go.
type Explanation struct {
	// Variant is only one possible draw unless Certain is set.
	Variant string
	Certain bool
	Reason  split.Reason
	// Pinned is set when the entity has a stored claim.
	Pinned bool
	Odds   *split.Odds
}

// ErrNotRouted means that the split is not in the published table.
var ErrNotRouted = errors.New("the split is not deployed")

// Predict sends a call down the same path as live traffic. Its error is
// [ErrNotRouted], the context's or a [*Refusal]. When the backend is at fault,
// the answer still names the prediction.
func (p *Proxy) Predict(ctx context.Context, c Call) (Answer, error) {
	x, r, err := p.prepare(c)
	if err != nil {
		return Answer{}, err
	}
	defer context.AfterFunc(ctx, x.call.Canceller.Cancel)()
	defer x.finish()
	if c.Variant == "" {
		err = x.assign(r)
	} else {
		err = x.force(r, c.Variant)
	}
	if err != nil {
		return Answer{}, asRefusal(err)
	}
	body := limitedBuffer{limit: x.table.MaxBody}
	if err = x.forward(); err == nil {
		_, err = x.WriteTo(&body)
	}
	answer := Answer{
		Status: x.record.Status, ContentType: string(x.call.Header.ContentType()), Body: body.Bytes(),
		PredictionID: string(x.id), Variant: x.target.arm.Name, Reason: x.record.Reason,
	}
	switch {
	case err == nil:
		return answer, nil
	case ctx.Err() != nil:
		return answer, ctx.Err()
	case failureOf(err) == 0:
		return answer, &Refusal{http.StatusBadGateway, "backend_unavailable", "the backend's answer is incomplete or too large"}
	}
	return answer, asRefusal(err)
}

func (x *exchange) force(r *route, variant string) error {
	if r.otherwise != nil { // a proposal's variants run only on its budget
		r = r.otherwise
	}
	arm := r.Spec.Index(variant)
	if arm < 0 {
		return &Refusal{http.StatusBadRequest, "unknown_variant", fmt.Sprintf("split %q has no variant %q", r.Spec.Name, variant)}
	}
	if err := x.adopt(r, r.Force(&x.in, arm)); err != nil {
		return err
	}
	x.begin()
	return nil
}

// Explain says which variant a call would get, and assigns nothing. Its error
// is [ErrNotRouted], a [*Refusal] or the store's.
func (p *Proxy) Explain(ctx context.Context, c Call) (Explanation, error) {
	x, r, err := p.prepare(c)
	if err != nil {
		return Explanation{}, err
	}
	defer x.release()
	choice, err := r.Choose(&x.in, rand.Uint64())
	if err != nil {
		return Explanation{}, asRefusal(err)
	}
	arm := &r.Arms[choice.Arm]
	e := Explanation{Variant: arm.Name, Reason: choice.Reason, Odds: choice.Odds}
	e.Certain = choice.ByEntity || choice.Odds.Of(arm.Name) == 1
	if !r.Claims {
		return e, nil
	}
	claim, found, err := p.Sticky.Peek(ctx, r.Salt, choice.Entity)
	if found && arm.Holds(claim.Variant) {
		e.Variant, e.Reason, e.Odds, e.Pinned = claim.Variant, split.ReasonSticky, claim.Odds, true
	}
	return e, err
}

// prepare makes an exchange of a call, as receive does of a client's request.
func (p *Proxy) prepare(c Call) (*exchange, *route, error) {
	t := p.current.Load()
	at := slices.IndexFunc(t.routes, func(r *route) bool { return r.ID == c.SplitID })
	if at < 0 {
		return nil, nil, ErrNotRouted
	}
	r := t.routes[at]
	control := r.targets[r.Plan.Control].backend
	var uri fasthttp.URI
	path, query := cutQuery([]byte(cmp.Or(c.Path, defaultPath(r.Spec.Match.PathPrefix, control.Spec.Protocol))))
	if !bytes.HasPrefix(path, slash) || hasDotSegment(path) || strings.Contains(c.Path, " ") || uri.Parse([]byte("gateway"), slices.Concat(path, query)) != nil {
		return nil, nil, errTarget
	}
	headers, err := callHeaders(control.JSONHeaders(), r.Spec.Match.Headers, c.Headers)
	if err != nil {
		return nil, nil, err
	}
	header := new(fasthttp.ResponseHeader)
	header.SetNoDefaultContentType(true)
	x := p.acquire(t, header, new(upstream.Canceller))
	x.record.Time, x.rawPath, x.rawQuery, x.body = time.Now(), path, query, c.Body
	x.in.Method = []byte(strings.ToUpper(cmp.Or(r.Spec.Match.Method, http.MethodPost)))
	x.in.Path, x.in.Query, x.in.Headers = uri.Path(), uri.QueryString(), headers
	if c.Entity != "" {
		x.in.Entity = []byte(c.Entity)
	}
	return x, r, nil
}

func defaultPath(prefix string, p split.Protocol) string {
	chat := map[split.Protocol]string{split.OpenAI: "/v1/chat/completions", split.Anthropic: "/v1/messages"}[p]
	if strings.HasPrefix(chat, prefix) {
		return cmp.Or(chat, "/")
	}
	return prefix
}

// callHeaders merges sets of headers, of which the later win.
func callHeaders(sets ...map[string]string) ([]routing.Header, error) {
	merged := map[string]string{}
	for _, set := range sets {
		for name, value := range set {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, &Refusal{http.StatusBadRequest, "invalid_header", fmt.Sprintf("the header %q cannot be sent", name)}
			}
			merged[textproto.CanonicalMIMEHeaderKey(name)] = value
		}
	}
	delete(merged, "Accept-Encoding") // the answer goes into JSON
	var headers []routing.Header
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		headers = append(headers, routing.Header{Name: []byte(name), Value: []byte(merged[name])})
	}
	return headers, nil
}

type limitedBuffer struct {
	bytes.Buffer
	limit int64
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if int64(b.Len()+len(p)) > b.limit {
		return 0, bytes.ErrTooLarge
	}
	return b.Buffer.Write(p)
}
