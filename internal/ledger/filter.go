package ledger

import (
	"bytes"
	"context"
	"errors"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Filter selects predictions. A zero field selects all.
type Filter struct {
	SplitID string
	Variant string // as assigned
	Entity  string
	Outcome split.Outcome
	// Search finds an id, an answer that is the same, or part of the entity,
	// variant, reason or error, in any case.
	Search string
	// From is inclusive and To exclusive.
	From, To time.Time
}

// matcher applies a filter to records.
type matcher struct {
	Filter
	from, to            int64
	entity, fingerprint []byte
	// only is set when the search is for an id.
	only *ticket

	lower, digests []byte
	failures       [split.Overloaded + 1]bool
	// The search is decided once for each run of a plan or reason, and for each answer.
	plan        *split.Plan
	arms        []bool
	reason      split.Reason
	reasonFound bool
	answers     map[string]bool
	scratch     []byte
}

func (l *Ledger) newMatcher(ctx context.Context, f Filter) (*matcher, error) {
	f.Search = strings.TrimSpace(f.Search)
	m := &matcher{
		Filter: f, from: l.Health().Since.UnixMilli(), to: math.MaxInt64 / 2,
		entity: shortEntity([]byte(f.Entity)), fingerprint: split.Fingerprint([]byte(f.Entity)),
		lower: []byte(strings.ToLower(f.Search)), digests: split.AppendDigests(nil, []byte(f.Search)), answers: map[string]bool{},
	}
	if !f.From.IsZero() {
		m.from = max(m.from, f.From.UnixMilli())
	}
	if !f.To.IsZero() {
		m.to = f.To.UnixMilli()
	}
	for failure := range m.failures {
		m.failures[failure] = m.contains([]byte(split.Failure(failure).String()))
	}
	id := parseID(f.Search)
	if _, err := l.keys.fetch(ctx, id.writer); err != nil {
		return nil, err
	}
	if t, err := l.keys.open(id); !errors.Is(err, ErrUnknown) {
		m.only = &t
		m.from, m.to = max(m.from, t.second.UnixMilli()), min(m.to, t.second.Add(time.Second).UnixMilli())
	}
	return m, nil
}

// pages walks the listings of the pages that may hold a match.
func (m *matcher) pages(ctx context.Context, l *Ledger, reverse bool, visit func(listing) error) error {
	walk := l.listings
	if reverse {
		walk = l.newestListings
	}
	for page, err := range walk(ctx, m.SplitID, m.from, m.to+maxPageSpan.Milliseconds()) {
		if err != nil {
			return err
		}
		// The matcher may have been narrowed since the walk began.
		if reverse && page.newest < m.from || !reverse && page.newest >= m.to+maxPageSpan.Milliseconds() {
			break
		}
		if page.count == 0 || page.oldest >= m.to || m.only != nil && page.page != pageOf(m.only.serial) {
			continue
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

// mayHold reports whether a stored page is worth decoding. Records spell their entity out.
func (m *matcher) mayHold(page []byte) bool {
	return m.Entity == "" || bytes.Contains(page, m.entity) || bytes.Contains(page, m.fingerprint)
}

func (m *matcher) matches(r *record) bool {
	return r.tag == finishedTag && r.millis >= m.from && r.millis < m.to &&
		(m.Variant == "" || r.Variant() == m.Variant) &&
		(m.Entity == "" || bytes.Equal(r.Entity, m.entity) || bytes.Equal(r.Entity, m.fingerprint)) &&
		(m.Outcome == 0 || r.Outcome == m.Outcome) &&
		(m.Search == "" || m.found(r))
}

func (m *matcher) found(r *record) bool {
	if m.only != nil {
		return r.Serial == m.only.serial
	}
	if r.Plan != m.plan {
		m.plan, m.arms = r.Plan, m.arms[:0]
		for _, arm := range r.Plan.Arms {
			m.arms = append(m.arms, m.contains([]byte(arm.Name)))
		}
	}
	if r.Reason != m.reason {
		m.reason, m.reasonFound = r.Reason, m.contains([]byte(r.Reason))
	}
	return m.arms[r.Arm] || m.reasonFound || m.failures[r.Failure] || m.contains(r.Entity) || m.sameAnswer(r)
}

func (m *matcher) contains(text []byte) bool {
	if len(text) < len(m.lower) {
		return false
	}
	m.scratch = append(m.scratch[:0], text...)
	for i, c := range m.scratch {
		if c >= utf8.RuneSelf {
			return bytes.Contains(bytes.ToLower(text), m.lower)
		}
		if 'A' <= c && c <= 'Z' {
			m.scratch[i] = c + 'a' - 'A'
		}
	}
	return bytes.Contains(m.scratch, m.lower)
}

func (m *matcher) sameAnswer(r *record) bool {
	if len(r.Answer) == 0 {
		return bytes.Equal(r.digests, m.digests)
	}
	same, ok := m.answers[string(r.Answer)]
	if !ok {
		m.scratch = split.AppendDigests(m.scratch[:0], r.Answer)
		// Digests are short enough to collide somewhere among millions.
		same = bytes.Equal(m.scratch, m.digests) && split.SameAnswer(r.Answer, []byte(m.Search))
		if len(m.answers) < maxInterned {
			m.answers[string(r.Answer)] = same
		}
	}
	return same
}
