package proxy

import "github.com/turnout-gateway/turnout/internal/upstream"

// A backend that stalls keeps its clients' connections and bodies, which all
// backends draw from one supply. So none may have more than shareFactor times
// what is left: four fifths when alone, and however many stall, some remains.
const shareFactor = 4

// takeShare reports whether the target may have this request too.
func (x *exchange) takeShare() bool {
	x.returnShare() // the candidate's, before a fallback
	b := x.target.backend
	if len(x.table.Backends) == 1 {
		return true
	}
	if !x.hasRoomForCall(b) {
		return false
	}
	size := x.heldLarge()
	if size == 0 {
		return true
	}
	x.sharer, x.shared = b, size
	all := b.Hold(size)
	return all == size || all <= shareFactor*(x.table.MaxHeld-x.bodies.lent.Load())
}

func (x *exchange) hasRoomForCall(b *upstream.Backend) bool {
	own, left := b.Calls(), int64(x.clients.limit)
	if own <= left/64 { // too few to be worth adding up the others
		return true
	}
	for _, other := range x.table.Backends {
		left -= other.Calls()
	}
	return own < shareFactor*left
}

func (x *exchange) returnShare() {
	if x.sharer != nil {
		x.sharer.Hold(-x.shared)
		x.sharer = nil
	}
}
