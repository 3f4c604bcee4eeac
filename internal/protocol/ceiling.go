package protocol

import (
	"bytes"

	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	// AssumedOutput stands for the output limit, in tokens, of a call that has none.
	AssumedOutput = 4096
	// framingTokens allows for what a backend adds to a prompt, such as its chat template.
	framingTokens = 64
	// linkedTokens allows for an image or file that the request only points to.
	linkedTokens = 8192
)

// outputLimits are the keys that limit an API's answer. A server may ignore
// another API's key, and answer at any length.
var outputLimits = [apiCount][]string{
	Opaque:      {"max_tokens", "max_completion_tokens", "max_output_tokens"},
	Chat:        {"max_tokens", "max_completion_tokens"},
	Completions: {"max_tokens"},
	Responses:   {"max_output_tokens"},
	Messages:    {"max_tokens"},
}

// Ceiling returns the most that a call can cost in USD, for a budget to reserve.
// No token is shorter than a byte, so the body's size bounds the input. It is
// not ok, and only an estimate by [AssumedOutput], when output costs money and
// neither the request nor the price limits it.
func Ceiling(body []byte, api API, p *split.Price) (usd float64, ok bool) {
	if p == nil {
		return 0, false
	}
	var d Document
	d.Reset(body)
	output := largestCount(&d, outputLimits[api]...)
	if output == 0 {
		output = int64(p.MaxOutputTokens)
	}
	ok = output > 0 || p.Output == 0 || api == Embeddings
	if api == Embeddings {
		output = 0
	} else if !ok {
		output = AssumedOutput
	}
	links := bytes.Count(body, []byte(`url"`)) + bytes.Count(body, []byte(`"file_id"`))
	input := float64(len(body) + framingTokens + links*linkedTokens)
	rate := p.Input
	for _, other := range []*float64{p.CachedInput, p.CacheWrite} {
		if other != nil {
			rate = max(rate, *other)
		}
	}
	answers := max(1, largestCount(&d, "n", "best_of"))
	return (input*rate + float64(answers)*float64(output)*p.Output) / 1e6, ok
}

func largestCount(d *Document, keys ...string) int64 {
	var largest, count int64
	for _, key := range keys {
		if setCount(&count, Text(d.member(key))) {
			largest = max(largest, count)
		}
	}
	return largest
}
