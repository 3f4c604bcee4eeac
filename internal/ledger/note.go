package ledger

import (
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// The flags of stored feedback.
const (
	hasReward = 1 << iota
	hasLabel
	judged
	hasLiveReward
)

func appendFeedback(dst []byte, f split.Feedback) []byte {
	dst = appendUint(dst, bit(f.Reward != nil, hasReward)|bit(f.Label != nil, hasLabel)|
		bit(f.Judged, judged)|bit(f.LiveReward != nil, hasLiveReward))
	if f.Reward != nil {
		dst = appendFloat(dst, *f.Reward)
	}
	if f.Label != nil {
		dst = appendBytes(dst, []byte(f.Label))
	}
	if f.LiveReward != nil {
		dst = appendFloat(dst, *f.LiveReward)
	}
	return dst
}

func (r *reader) feedback() split.Feedback {
	flags := r.uint()
	f := split.Feedback{Judged: flags&judged != 0}
	if flags&hasReward != 0 {
		f.Reward = new(r.float())
	}
	if flags&hasLabel != 0 {
		f.Label = r.bytes()
	}
	if flags&hasLiveReward != 0 {
		f.LiveReward = new(r.float())
	}
	return f
}

func (r *reader) skipFeedback() {
	flags := r.uint()
	r.take(int(bit(flags&hasReward != 0, 8)))
	if flags&hasLabel != 0 {
		r.bytes()
	}
	r.take(int(bit(flags&hasLiveReward != 0, 8)))
}

// merge lets later feedback replace the earlier of its kind, except that the
// judge's reward never replaces an application's.
func merge(earlier, later split.Feedback) split.Feedback {
	if later.Reward != nil && (!later.Judged || earlier.Judged || earlier.Reward == nil) {
		earlier.Reward, earlier.Judged, earlier.LiveReward = later.Reward, later.Judged, later.LiveReward
	}
	if later.Label != nil {
		earlier.Label = later.Label
	}
	return earlier
}

// score adds the accuracy of the record's answer, if there is one and a label.
func (r *record) score(f split.Feedback) split.Feedback {
	if f.Label != nil {
		if answer := r.answerDigests(); answer != nil {
			f.Accuracy = new(split.Accuracy(answer, split.AppendDigests(nil, f.Label)))
		}
	}
	return f
}

// arrival is feedback as the journal has it.
type arrival struct {
	ticket
	feedback split.Feedback
}

func appendArrival(dst []byte, a arrival) []byte {
	dst = appendUint(appendUint(appendUint(dst, a.serial.Writer), a.serial.Seq), a.second.Unix())
	return appendFeedback(dst, a.feedback)
}

func (r *reader) arrival() arrival {
	serial := split.Serial{Writer: r.uint(), Seq: r.uint()}
	return arrival{ticket{serial, time.Unix(int64(r.uint()), 0)}, r.feedback()}
}

// notes is the feedback on one page's predictions. It is stored as the format
// and then a series of notes, of which the last for each place holds.
type notes struct {
	// latest is the stored feedback by place in the page.
	latest [pageLength][]byte
	// early marks feedback that came before its prediction and is not counted yet.
	early [pageLength]bool
}

func (n *notes) decode(data []byte) error {
	*n = notes{}
	r := reader{data: data}
	if r.more() {
		r.format()
	}
	for r.more() {
		head, start := r.below(2*pageLength), r.at
		if r.skipFeedback(); r.err == nil {
			n.latest[head/2], n.early[head/2] = data[start:r.at], head%2 == 1
		}
	}
	return r.err
}

func (n *notes) at(place uint64) split.Feedback {
	r := reader{data: n.latest[place]}
	return r.feedback()
}

func (n *notes) appendNote(dst []byte, place uint64) []byte {
	return append(appendUint(dst, 2*place+bit(n.early[place], 1)), n.latest[place]...)
}

func (n *notes) encode() []byte {
	data := []byte{format}
	for place := range uint64(pageLength) {
		if n.latest[place] != nil {
			data = n.appendNote(data, place)
		}
	}
	return data
}

// size is about the length of the encoded notes.
func (n *notes) size() int {
	size := 0
	for i := range n.latest {
		if length := len(n.latest[i]); length > 0 {
			size += 2 + length
		}
	}
	return size
}
