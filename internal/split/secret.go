package split

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
)

// Hidden is shown in place of a secret in a split's definition.
const Hidden = "(hidden)"

var (
	secretName   = regexp.MustCompile(`(?i)(authorization|token|secret|password|jwt|cookie|(^|api|app|access|auth|client|secret|subscription)[-_]?key)$`)
	secretCookie = regexp.MustCompile(`(?i)sess|sid$|auth($|[^o])|token|jwt`)
)

// Secret reports whether the source's name is that of a client's credential.
func (s Source) Secret() bool {
	place, name, _ := s.Parse()
	return place != InBody && secretName.MatchString(name) || place == InCookie && secretCookie.MatchString(name)
}

// Fingerprint stands for a secret entity in everything that is recorded.
func Fingerprint(entity []byte) []byte {
	sum := sha256.Sum256(entity)
	return hex.AppendEncode(append(make([]byte, 0, 32), "sha256:"...), sum[:12])
}
