package tally

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Key names a stored sheet.
type Key string

// The keys of sheets that expire begin with this mark and their expiry time,
// so that one range of the store holds all that are due.
const (
	expiryMark   = "~"
	expiryDigits = 11
)

// expiring names a sheet that nothing reads after the given time.
func expiring(name string, at time.Time) Key {
	return Key(fmt.Sprintf("%s%0*d/%s", expiryMark, expiryDigits, max(0, at.Unix()), name))
}

// Expires returns the time from which the sheet may be deleted, if there is one.
func (k Key) Expires() (time.Time, bool) {
	rest, ok := strings.CutPrefix(string(k), expiryMark)
	if !ok {
		return time.Time{}, false
	}
	digits, _, _ := strings.Cut(rest, "/")
	seconds, err := strconv.ParseInt(digits, 10, 64)
	return time.Unix(seconds, 0), err == nil
}

// Passing reports whether the sheet counts one time slot or one canary stage,
// so that others keep taking its place.
func (k Key) Passing() bool {
	return strings.HasPrefix(string(k), expiryMark) || strings.HasPrefix(string(k), stageMark)
}

// Expired returns the range of keys, without its end, that expired before now.
func Expired(now time.Time) (from, to Key) { return expiryMark, expiring("", now) }
