package telemetry

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// sampler decides as the SDK's samplers do, but on the header's bytes: asking
// the SDK costs two allocations for each request that is not sampled.
type sampler struct {
	followParent bool
	// bound is the sampled share of 2^63, to which a trace id's last 8 bytes are compared.
	bound uint64
}

func samplerFromEnvironment() (sampler, error) {
	name := cmp.Or(setting("OTEL_TRACES_SAMPLER"), "parentbased_always_on")
	root, followParent := strings.CutPrefix(name, "parentbased_")
	ratio := 0.0
	switch root {
	case "always_off":
	case "always_on":
		ratio = 1
	case "traceidratio":
		written := cmp.Or(setting("OTEL_TRACES_SAMPLER_ARG"), "1")
		var err error
		if ratio, err = strconv.ParseFloat(written, 64); err != nil || !(ratio >= 0 && ratio <= 1) {
			return sampler{}, fmt.Errorf("OTEL_TRACES_SAMPLER_ARG: %q is not a share from 0 to 1, such as 0.01", written)
		}
	default:
		return sampler{}, fmt.Errorf(
			"OTEL_TRACES_SAMPLER: %q is not always_on, always_off or traceidratio, with or without parentbased_", name)
	}
	return sampler{followParent: followParent, bound: uint64(ratio * (1 << 63))}, nil
}

func (s sampler) samples(traceparent []byte) bool {
	id, sampled, ok := readTraceparent(traceparent)
	switch {
	case !ok:
		return rand.Uint64()>>1 < s.bound
	case s.followParent:
		return sampled
	}
	return id>>1 < s.bound
}

// readTraceparent returns the end of the trace id and the sampled flag of
// "00-<32 digits>-<16 digits>-<2 digits>".
func readTraceparent(h []byte) (id uint64, sampled, ok bool) {
	if len(h) < 55 || h[2] != '-' || h[35] != '-' || h[52] != '-' {
		return 0, false, false
	}
	var raw [9]byte
	_, idErr := hex.Decode(raw[:8], h[19:35])
	_, flagsErr := hex.Decode(raw[8:], h[53:55])
	return binary.BigEndian.Uint64(raw[:]), raw[8]&1 == 1, idErr == nil && flagsErr == nil
}

// NewIDs gives a new trace an id within the bound, so that services further
// down that sample by the same ratio keep their part of it.
func (s sampler) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	binary.BigEndian.PutUint64(id[:8], rand.Uint64()|1)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64N(max(1, s.bound))<<1)
	return id, s.NewSpanID(ctx, id)
}

// NewSpanID returns a random id that is not zero.
func (sampler) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	return id
}
