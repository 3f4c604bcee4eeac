package control

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/turnout-gateway/turnout/internal/canary"
	"github.com/turnout-gateway/turnout/internal/split"
)

// SplitStatus is where a split is in its life.
type SplitStatus string

// The statuses of a split.
const (
	SplitRegistered SplitStatus = "registered"
	SplitDeploying  SplitStatus = "deploying"
	SplitRunning    SplitStatus = "running"
	SplitStopped    SplitStatus = "stopped"
	SplitFailed     SplitStatus = "failed"
)

// SplitState is what the fleet stores about a split.
type SplitState struct {
	// ID and Salt come from the split's first name. Only a winner's rollout changes Salt.
	ID   string `json:"id"`
	Salt uint64 `json:"salt"`
	// Spec is the definition in force: the file's, with the API's changes.
	Spec split.Spec `json:"spec"`
	// File is the definition that a file last published, and Position its place
	// there. File is nil for a split of the API.
	File     *split.Spec `json:"file,omitempty"`
	Position int         `json:"position,omitempty"`
	// Revisions go by variant, as the replica that last changed each one saw it.
	Revisions map[string]string `json:"revisions"`

	Status  SplitStatus `json:"status"`
	Failure string      `json:"failure,omitempty"`
	// Removed is set on a deleted split, which stays so that its history keeps
	// its name and id. LeftFile says that the file dropped it.
	Removed  bool `json:"removed,omitempty"`
	LeftFile bool `json:"left_file,omitempty"`

	Canary canary.State `json:"canary,omitzero"`

	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func (s *SplitState) running() bool { return !s.Removed && s.Status == SplitRunning }

// deployed reports whether the split takes the requests that it matches.
func (s *SplitState) deployed() bool {
	return !s.Removed && (s.Status == SplitRunning || s.Status == SplitStopped)
}

// arms returns the current revision of each variant, in order.
func (s *SplitState) arms() []split.Arm {
	arms := make([]split.Arm, len(s.Spec.Variants))
	for i := range s.Spec.Variants {
		name := s.Spec.Variants[i].Name
		arms[i] = split.Arm{Name: name, Revision: s.Revisions[name]}
	}
	return arms
}

// setShares makes the split a weighted one with these weights, by variant.
func (s *SplitState) setShares(shares []float64) {
	s.Spec.Strategy = split.Weighted
	for i := range s.Spec.Variants {
		if v := &s.Spec.Variants[i]; v.Shadow == 0 {
			v.Weight = new(shares[i])
		}
	}
}

// matchOrder puts the file's splits first, in its order, and then the API's by age.
func matchOrder(a, b *SplitState) int {
	switch {
	case a.File != nil && b.File != nil:
		return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.ID, b.ID))
	case a.File != nil:
		return -1
	case b.File != nil:
		return 1
	}
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}

// newSplit stages a split under an id that follows from its name, so that a
// replica which cannot reach the store arrives at the same one. A name that was
// used before gets the next id, and so none of the old history or claims.
func (tx *tx) newSplit(spec split.Spec, status SplitStatus) *SplitState {
	seed := spec.Name
	for use := 2; ; use++ {
		salt := xxhash.Sum64String(seed)
		id := fmt.Sprintf("%016x", salt)
		if _, taken := tx.c.states.edit(tx, id); !taken {
			s := &SplitState{ID: id, Salt: salt, Spec: spec, Status: status, CreatedAt: tx.now, UpdatedAt: tx.now}
			tx.c.states.put(tx, id, s)
			return s
		}
		seed = spec.Name + "\x00" + strconv.Itoa(use)
	}
}

// named returns the split that has this name now, or nil.
func named(states []*SplitState, name string) *SplitState {
	for _, s := range states {
		if !s.Removed && s.Spec.Name == name {
			return s
		}
	}
	return nil
}

func noSplit(ref string) error { return notFound("there is no split %q", ref) }

// split returns an editable copy of the split with this name or id.
func (tx *tx) split(ref string) (*SplitState, error) {
	id := ref
	if s, ok := tx.c.states.get(ref); !ok || s.Removed {
		if s := named(tx.c.states.within(tx), ref); s != nil {
			id = s.ID
		}
	}
	s, ok := tx.c.states.edit(tx, id)
	if !ok || s.Removed {
		return nil, noSplit(ref)
	}
	return s, nil
}

// split returns the split with this name or id. It must not be modified.
func (c *Control) split(ref string) (*SplitState, error) {
	t := c.publisher.table.Load()
	if s := cmp.Or(t.byID[ref], t.byName[ref]); s != nil {
		return s, nil
	}
	return nil, noSplit(ref)
}

// pastSplit is like split, and also finds a deleted split: by its id, or by a
// name that no other has taken.
func (c *Control) pastSplit(ref string) (*SplitState, error) {
	if s, ok := c.states.get(ref); ok && s.Removed {
		return s, nil
	}
	found, err := c.split(ref)
	if err == nil {
		return found, nil
	}
	for _, s := range c.states.all() {
		if s.Spec.Name == ref && (found == nil || s.CreatedAt.After(found.CreatedAt)) {
			found, err = s, nil
		}
	}
	return found, err
}

// liveSplits returns every split that is not deleted, in the order of matching.
// Neither the slice nor its elements may be modified.
func (c *Control) liveSplits() []*SplitState { return c.publisher.table.Load().splits }
