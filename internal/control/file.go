package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/turnout-gateway/turnout/internal/budget"
	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
)

// Reload puts a checked file into force. It fails only if it changes nothing.
// While the store is away the file holds for this replica, and reaches the
// fleet when the store is back.
func (c *Control) Reload(ctx context.Context, file *config.File) error {
	if err := c.checkStillServed(file); err != nil {
		return err
	}
	// Holding back publications keeps the old splits from meeting the new backends.
	c.mirror.turn <- struct{}{}
	c.publisher.publishing.Lock()
	err := c.adopt(file)
	if err == nil {
		c.previewLocked(ctx)
	}
	c.publisher.publishing.Unlock()
	<-c.mirror.turn
	if err == nil {
		c.publish()
		_ = c.follow(ctx)
	}
	return err
}

// checkStillServed refuses a file that takes away what a split of the API is using.
func (c *Control) checkStillServed(file *config.File) error {
	catalog := file.Catalog()
	for _, s := range c.liveSplits() {
		adopted := slices.ContainsFunc(file.Splits, func(spec split.Spec) bool { return spec.Name == s.Spec.Name })
		if s.File != nil || !s.deployed() || adopted || missingFrom(c.settings().Catalog, &s.Spec) != nil {
			continue
		}
		if err := missingFrom(catalog, &s.Spec); err != nil {
			return fmt.Errorf("split %q, made through the API, is deployed and its %w: delete the split first", s.Spec.Name, err)
		}
	}
	return nil
}

// adopt makes file this replica's own. It needs the turn.
func (c *Control) adopt(file *config.File) error {
	upstreams, err := c.pools.Update(file.Backends)
	if err != nil {
		return err
	}
	c.current.Store(&settings{
		File: file, Catalog: file.Catalog(), Upstreams: upstreams,
		Purse: c.budgets.Purse(budget.Day(file.Budgets.DailyUSD)),
	})
	c.mirror.filePending = true
	return nil
}

func asFile(ctx context.Context) context.Context { return WithCaller(ctx, Caller{Name: "file"}) }

// previewFile serves a file that the store has not taken yet.
func (c *Control) previewFile(ctx context.Context) {
	c.mirror.turn <- struct{}{}
	defer func() { <-c.mirror.turn }()
	c.publisher.mu.Lock()
	shown := c.publisher.preview != nil
	c.publisher.mu.Unlock()
	if c.mirror.filePending && !shown {
		c.previewLocked(ctx)
	}
}

func (c *Control) previewLocked(ctx context.Context) {
	tx := c.begin(asFile(ctx))
	_ = tx.applyFile()
	_, _ = tx.finish() // nothing is written, so nothing needs to encode
	preview := map[string]*SplitState{}
	for id, d := range c.states.drafts(tx).byID {
		preview[id] = d.value
	}
	c.showPreview(preview)
}

// applyFile publishes what this replica's file says differently from the file
// that was published last.
func (tx *tx) applyFile() error {
	specs := tx.c.settings().File.Splits
	states := tx.c.states.all()
	slices.SortFunc(states, matchOrder)
	pairs, dropped := pair(specs, states)
	for _, s := range dropped {
		s, _ = tx.c.states.edit(tx, s.ID)
		if !s.Removed {
			tx.event(s.ID, Event{Kind: "deleted", Message: "Removed from the file."})
		}
		s.Removed, s.LeftFile, s.File = true, true, nil
	}
	for position := range specs {
		tx.declare(&specs[position], position, pairs[position])
	}
	tx.yieldNames(specs)
	for _, s := range states {
		tx.refreshRevisions(s.ID)
	}
	return nil
}

// pair finds the stored split, if any, that each definition of the file is,
// and the splits of the former file that this one lacks.
func pair(specs []split.Spec, states []*SplitState) (pairs, dropped []*SplitState) {
	// Each way of recognising a split gives it a key, or none. The first that fits wins.
	byName := func(spec *split.Spec) string { return spec.Name }
	ways := []struct {
		stored func(*SplitState) *split.Spec
		key    func(*split.Spec) string
	}{
		{func(s *SplitState) *split.Spec { return when(!s.Removed, s.File) }, byName},
		{func(s *SplitState) *split.Spec { return s.File }, wholeSpec}, // deleted through the API, and unchanged
		{func(s *SplitState) *split.Spec { return when(!s.Removed, &s.Spec) }, byName},
		{func(s *SplitState) *split.Spec { return s.File }, byName},
		{func(s *SplitState) *split.Spec { return when(!s.Removed, s.File) }, outline}, // renamed
		{func(s *SplitState) *split.Spec { return when(s.LeftFile, &s.Spec) }, byName},
	}
	pairs = make([]*SplitState, len(specs))
	free := slices.Clone(states)
	for _, way := range ways {
		at := map[string]int{}
		for i, s := range free {
			if s != nil && way.stored(s) != nil {
				at[way.key(way.stored(s))] = i
			}
		}
		for position := range specs {
			if len(at) == 0 || pairs[position] != nil {
				continue
			}
			if i, ok := at[way.key(&specs[position])]; ok {
				pairs[position], free[i] = free[i], nil
			}
		}
	}
	return pairs, slices.DeleteFunc(free, func(s *SplitState) bool { return s == nil || s.File == nil })
}

func when(condition bool, spec *split.Spec) *split.Spec {
	if condition {
		return spec
	}
	return nil
}

func wholeSpec(spec *split.Spec) string {
	data, _ := Encode(spec) // a checked file's split encodes
	return string(data)
}

// outline is what a split must keep for a new name to count as a rename.
func outline(spec *split.Spec) string {
	return wholeSpec(&split.Spec{Match: spec.Match}) + strings.Join(sortedVariants(spec), "\x00")
}

func sortedVariants(spec *split.Spec) []string {
	return slices.Sorted(slices.Values(spec.VariantNames()))
}

// declare puts one definition of the file into force. stored may be nil.
func (tx *tx) declare(spec *split.Spec, position int, stored *SplitState) {
	if stored == nil {
		s := tx.newSplit(*clone(spec), SplitRunning)
		s.File, s.Position = spec, position
		tx.event(s.ID, Event{Kind: "created", Message: "Deployed from the file."})
		return
	}
	unchanged := sameJSON(stored.File, spec)
	if unchanged && stored.Position == position {
		return
	}
	s, _ := tx.c.states.edit(tx, stored.ID)
	s.Position = position
	if unchanged {
		return
	}
	message := "Deployed from the file."
	if s.File == nil {
		s.Spec = *clone(spec)
	} else {
		message = tx.merge(s, clone(spec))
	}
	if s.Status != SplitStopped {
		s.Status, s.Failure = SplitRunning, ""
	}
	s.File, s.Removed, s.LeftFile = spec, false, false
	tx.event(s.ID, Event{Kind: "updated", Message: message})
}

// yieldNames leaves each name to one split. The file's names outrank those given through the API.
func (tx *tx) yieldNames(specs []split.Spec) {
	declared := make(map[string]bool, len(specs))
	for i := range specs {
		declared[specs[i].Name] = true
	}
	live := slices.DeleteFunc(tx.c.states.within(tx), func(s *SplitState) bool { return s.Removed })
	holders := make(map[string]int, len(live))
	for _, s := range live {
		holders[s.Spec.Name]++
	}
	ofFile := make(map[string]bool, len(specs))
	for _, s := range live {
		if s.File == nil {
			continue
		}
		name := s.Spec.Name
		if name != s.File.Name && (declared[name] || holders[name] > 1) {
			name = s.File.Name
			tx.rename(s.ID, name)
		}
		ofFile[name] = true
	}
	for _, s := range live {
		if s.File == nil && ofFile[s.Spec.Name] {
			tx.rename(s.ID, s.ID)
		}
	}
}

func (tx *tx) rename(id, name string) {
	s, _ := tx.c.states.edit(tx, id)
	tx.event(id, Event{Kind: "updated", Message: fmt.Sprintf("Renamed to %s, since another split is named %s.", name, s.Spec.Name)})
	s.Spec.Name = name
}

// refreshRevisions notices a variant that does something else because the
// file changed its backend's URL or its template's text.
func (tx *tx) refreshRevisions(id string) {
	s, _ := tx.c.states.get(id)
	if d := tx.c.states.drafts(tx).byID[id]; d != nil {
		s = d.value
	}
	catalog := tx.c.settings().Catalog
	if s.Removed || missingFrom(catalog, &s.Spec) != nil {
		return
	}
	revisions := make(map[string]string, len(s.Spec.Variants))
	for i := range s.Spec.Variants {
		revisions[s.Spec.Variants[i].Name] = s.Spec.Variants[i].Revision(catalog)
	}
	if !maps.Equal(revisions, s.Revisions) {
		s, _ = tx.c.states.edit(tx, id)
		s.Revisions = revisions
	}
}
