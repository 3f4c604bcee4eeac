package ledger

import (
	"context"

	"github.com/turnout-gateway/turnout/internal/split"
)

// MaxBody is how many bytes of a request, response or long answer are stored.
const MaxBody = 1 << 20

// Bodies is what record_bodies adds to a prediction.
type Bodies struct {
	Request, Response []byte
	// Answer is set when it was too long for the prediction itself.
	Answer []byte
	// Truncated means that one of them was longer than MaxBody.
	Truncated bool
}

func bodiesKey(s split.Serial) string { return numberKey(s.Writer, s.Seq) }

func encodeBodies(p *split.Prediction) []byte {
	parts := [...][]byte{p.Request, p.Response, nil}
	if len(p.Answer) > split.MaxPlainAnswer {
		parts[2] = p.Answer
	}
	size, truncated := 16, false
	for i, part := range parts {
		parts[i], truncated = part[:min(len(part), MaxBody)], truncated || len(part) > MaxBody
		size += len(parts[i])
	}
	data := append(make([]byte, 0, size), format, byte(bit(truncated, 1)))
	for _, part := range parts {
		data = appendBytes(data, part)
	}
	return data
}

func decodeBodies(data []byte) (Bodies, error) {
	r := reader{data: data}
	r.format()
	b := Bodies{Truncated: r.uint() != 0, Request: r.bytes(), Response: r.bytes(), Answer: r.bytes()}
	return b, r.err
}

// Bodies returns the bodies of an entry. They are empty unless it HasBodies.
func (l *Ledger) Bodies(ctx context.Context, e *Entry) (Bodies, error) {
	if !e.HasBodies {
		return Bodies{}, nil
	}
	items, err := l.store.Get(ctx, bodiesTable, bodiesKey(e.Serial))
	if err != nil || items[0].Version == 0 {
		return Bodies{}, err
	}
	return decodeBodies(items[0].Value)
}
