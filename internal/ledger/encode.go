package ledger

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"
	"slices"

	"github.com/turnout-gateway/turnout/internal/split"
)

// A block of predictions, in the journal or in a page, is a series of segments.
// A segment spells out each plan, odds and reason once and then refers to it by
// number. A record is a head, which depends on the records before it, and a
// tail, which does not and so moves from the journal to a page as it is.
const (
	segmentTag = iota + 1 // format, writer
	planTag
	namesTag // of the variants in the odds that follow
	oddsTag
	reasonTag
	awaitedTag // the time of a prediction whose feedback came first
	finishedTag
	startedTag
	// rerouted is added to a record's tag when its plan, odds or reason differ from the last.
	rerouted = 0x40
)

// The flags that open a tail. The seven most common fit its first byte.
const (
	byEntity = 1 << iota
	drawn
	hasFirstByte
	hasFirstToken
	hasUsage
	hasCost
	hasAnswer
	unusual // anything but a 200 and a success from the assigned variant
	hasCacheUsage
	hasConfidence
	hasContext
	hasDigests
	hasBodies
	isShadow
)

const (
	oddsScale = 1e8  // four bytes hold a probability
	costScale = 1e12 // cheap tokens cost fractions of a nanodollar
	// maxInterned bounds each cache of plans and odds, which bandits keep making.
	maxInterned = 1 << 14
)

// route is what many predictions have in common.
type route struct {
	plan   *split.Plan
	odds   *split.Odds
	reason split.Reason
}

// planTexts caches the stored form of plans.
type planTexts map[*split.Plan][]byte

func (t planTexts) of(plan *split.Plan) []byte {
	text, ok := t[plan]
	if !ok {
		text, _ = json.Marshal(plan) // strings and numbers always encode
		intern(t, plan, text)
	}
	return text
}

func intern[K comparable, V any](cache map[K]V, key K, value V) {
	if len(cache) >= maxInterned {
		clear(cache)
	}
	cache[key] = value
}

// encoder writes one segment. Its owner may take data away between records.
type encoder struct {
	data  []byte
	texts planTexts

	plans   map[*split.Plan]int
	odds    map[*split.Odds]int
	reasons map[split.Reason]int
	names   []string
	route   route
	seq     uint64
	millis  int64
}

// newEncoder starts a segment at the end of data.
func newEncoder(data []byte, writer uint64, texts planTexts) encoder {
	return encoder{
		data: appendUint(append(data, segmentTag, format), writer), texts: texts,
		plans: map[*split.Plan]int{}, odds: map[*split.Odds]int{nil: 0}, reasons: map[split.Reason]int{},
	}
}

// head writes the first part of a record, which a tail must follow.
func (e *encoder) head(tag byte, p *split.Prediction) {
	if r := (route{p.Plan, p.Odds, p.Reason}); r == e.route {
		e.data = append(e.data, tag)
	} else {
		plan, odds, reason := e.planNumber(r.plan), e.oddsNumber(r.odds), e.reasonNumber(r.reason)
		e.data = appendUint(appendUint(appendUint(append(e.data, tag|rerouted), plan), odds), reason)
		e.route = r
	}
	millis := p.Time.UnixMilli()
	e.data = binary.AppendVarint(binary.AppendVarint(e.data, int64(p.Serial.Seq-e.seq)), millis-e.millis)
	e.seq, e.millis = p.Serial.Seq, millis
}

func (e *encoder) planNumber(plan *split.Plan) int {
	n, ok := e.plans[plan]
	if !ok {
		n = len(e.plans)
		e.plans[plan] = n
		e.data = appendBytes(append(e.data, planTag), e.texts.of(plan))
	}
	return n
}

func (e *encoder) reasonNumber(reason split.Reason) int {
	n, ok := e.reasons[reason]
	if !ok {
		n = len(e.reasons)
		e.reasons[reason] = n
		e.data = appendBytes(append(e.data, reasonTag), string(reason))
	}
	return n
}

func (e *encoder) oddsNumber(odds *split.Odds) int {
	n, ok := e.odds[odds]
	if ok {
		return n
	}
	n = len(e.odds)
	e.odds[odds] = n
	if !slices.Equal(e.names, odds.Variants) {
		e.names = odds.Variants
		e.data = appendUint(append(e.data, namesTag), len(e.names))
		for _, name := range e.names {
			e.data = appendBytes(e.data, name)
		}
	}
	e.data = append(e.data, oddsTag)
	for _, p := range odds.P {
		// What was possible must not round to impossible: estimates divide by it.
		e.data = appendUint(e.data, max(uint64(math.Round(p*oddsScale)), bit(p > 0, 1)))
	}
	return n
}

// kept is what is stored of a prediction's long values.
type kept struct {
	entity, answer []byte
	digests        []byte // in place of a long answer
	bodiesSize     int
}

func tailFlags(p *split.Prediction, k *kept) uint64 {
	usual := p.Outcome == split.Success && p.Failure == 0 && p.Status == http.StatusOK && !p.FellBack()
	return bit(p.ByEntity, byEntity) | bit(p.Drawn, drawn) | bit(!usual, unusual) |
		bit(p.FirstByte > 0, hasFirstByte) | bit(p.FirstToken > 0, hasFirstToken) |
		bit(p.Usage.Known, hasUsage) | bit(p.Usage.Cached|p.Usage.CacheWrite != 0, hasCacheUsage) |
		bit(p.CostKnown, hasCost) | bit(p.ConfidenceKnown, hasConfidence) | bit(len(p.Context) > 0, hasContext) |
		bit(len(k.answer) > 0, hasAnswer) | bit(len(k.digests) > 0, hasDigests) | bit(k.bodiesSize > 0, hasBodies) |
		bit(p.ShadowOf != split.Serial{} || p.Agreement != 0, isShadow)
}

// appendTail writes the fields in the order in which [decoder.tail] reads them.
func appendTail(dst []byte, p *split.Prediction, k *kept) []byte {
	flags := tailFlags(p, k)
	dst = appendBytes(appendUint(appendUint(dst, flags), p.Arm), k.entity)
	dst = appendUint(dst, p.Latency.Microseconds())
	if flags&unusual != 0 {
		dst = appendUint(appendUint(append(dst, byte(p.Outcome), byte(p.Failure)), p.Status), p.ServedBy)
	}
	if flags&hasFirstByte != 0 {
		dst = appendUint(dst, max(1, p.FirstByte.Microseconds()))
	}
	if flags&hasFirstToken != 0 {
		dst = appendUint(dst, max(1, p.FirstToken.Microseconds()))
	}
	if flags&hasUsage != 0 {
		dst = appendUint(appendUint(dst, p.Usage.Input), p.Usage.Output)
	}
	if flags&hasCost != 0 {
		dst = appendUint(dst, uint64(min(max(p.Cost*costScale+0.5, 0), 1<<63)))
	}
	if flags&hasAnswer != 0 {
		dst = appendBytes(dst, k.answer)
	}
	if flags >= hasCacheUsage {
		dst = appendRareFields(dst, flags, p, k)
	}
	return dst
}

func appendRareFields(dst []byte, flags uint64, p *split.Prediction, k *kept) []byte {
	if flags&hasCacheUsage != 0 {
		dst = appendUint(appendUint(dst, p.Usage.Cached), p.Usage.CacheWrite)
	}
	if flags&hasConfidence != 0 {
		dst = appendFloat(dst, p.Confidence)
	}
	if flags&hasContext != 0 {
		dst = appendUint(dst, len(p.Context))
		for _, feature := range p.Context {
			dst = appendFloat(dst, feature)
		}
	}
	if flags&hasDigests != 0 {
		dst = appendBytes(dst, k.digests)
	}
	if flags&hasBodies != 0 {
		dst = appendUint(dst, k.bodiesSize)
	}
	if flags&isShadow != 0 {
		dst = append(appendUint(appendUint(dst, p.ShadowOf.Writer), p.ShadowOf.Seq), byte(p.Agreement))
	}
	return dst
}
