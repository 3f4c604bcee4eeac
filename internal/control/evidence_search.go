package control

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/turnout-gateway/turnout/internal/store"
)

const (
	evidenceBatch = 1000
	// maxEvidenceWords bounds what one entry's distinct words take in memory, in bytes.
	maxEvidenceWords = 4 << 10
)

// evidenceIndex holds what searching needs of each entry. The entries stay in the store.
type evidenceIndex struct {
	turn    chan struct{}
	entries []evidenceEntry // by key; only ever appended to
}

type evidenceEntry struct {
	key, kind, split, name string
	words                  string // distinct, in lower case
}

// indexedEvidence reads what was stored since the last call, and returns the whole index.
func (c *Control) indexedEvidence(ctx context.Context) ([]evidenceEntry, error) {
	index := &c.evidence
	select {
	case index.turn <- struct{}{}:
		defer func() { <-index.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		from := ""
		if n := len(index.entries); n > 0 {
			from = index.entries[n-1].key + "\x00"
		}
		scanning, cancel := context.WithTimeout(ctx, storeTimeout)
		items, err := c.store.Scan(scanning, store.Range{Table: evidenceTable, From: from, Limit: evidenceBatch})
		cancel()
		words := wordSet{seen: map[string]bool{}}
		for _, item := range items {
			index.entries = append(index.entries, indexEvidence(item, &words))
		}
		packWords(index.entries[len(index.entries)-len(items):])
		if err != nil || len(items) < evidenceBatch {
			return index.entries, err
		}
	}
}

// packWords lays the entries' words side by side. Scattered over the heap, they
// cost a search a cache miss each.
func packWords(entries []evidenceEntry) {
	words := make([]string, len(entries))
	for i := range entries {
		words[i] = entries[i].words
	}
	packed := strings.Join(words, "")
	for i, own := range words {
		entries[i].words, packed = packed[:len(own)], packed[len(own):]
	}
}

// indexEvidence uses words as scratch.
func indexEvidence(item store.Item, words *wordSet) evidenceEntry {
	entry := evidenceEntry{key: item.Key}
	words.reset()
	var long []gjson.Result // last, so that a long prompt crowds nothing out
	gjson.ParseBytes(item.Value).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "kind":
			entry.kind = strings.Clone(value.Str)
		case "split":
			entry.split = strings.Clone(value.Str)
		case "name":
			entry.name = strings.Clone(value.Str)
		case "settings", "variants":
			long = append(long, value)
			return true
		case "result", "cost_usd", "time":
			return true
		}
		words.add(value.Str)
		return true
	})
	for _, prose := range []bool{false, true} {
		for _, value := range long {
			words.addJSON(value, false, prose)
		}
	}
	entry.words = string(words.text)
	return entry
}

type wordSet struct {
	seen map[string]bool
	text []byte
}

func (w *wordSet) reset() {
	clear(w.seen)
	w.text = w.text[:0]
}

func (w *wordSet) add(text string) {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if !w.seen[word] && len(w.text)+len(word) < maxEvidenceWords {
			w.seen[word] = true
			w.text = append(append(w.text, word...), ' ')
		}
	}
}

// addJSON adds either the long strings within value or all else. Keys count
// only where users chose them: every entry has the product's own.
func (w *wordSet) addJSON(value gjson.Result, usersKeys, prose bool) {
	const longString = 200
	if value.Type != gjson.JSON {
		if (len(value.Raw) > longString) == prose {
			w.add(value.String())
		}
		return
	}
	value.ForEach(func(key, inner gjson.Result) bool {
		if usersKeys || key.Str == "model" || key.Str == "system_prompt" || key.Str == "template" {
			w.add(key.Str)
		}
		w.addJSON(inner, usersKeys || key.Str == "set" || key.Str == "variant_a" || key.Str == "variant_b", prose)
		return true
	})
}

// EvidenceQuery selects evidence.
type EvidenceQuery struct {
	ListQuery
	Kind  string `query:"kind" enum:"proposal,experiment,canary,comparison"`
	Split string `query:"split" doc:"The split's name at the time."`
}

var evidenceListing = listing[*evidenceEntry]{
	id:   func(e *evidenceEntry) string { return e.key },
	text: func(*evidenceEntry) []string { return nil }, // searched beforehand, without a copy
	sorts: map[string]func(*evidenceEntry) string{
		"time": func(e *evidenceEntry) string { return e.key },
		"kind": func(e *evidenceEntry) string { return e.kind },
		"name": func(e *evidenceEntry) string { return e.name },
	},
	defaultSort: "-time",
}

// SearchEvidence lists what has been learned, by default the newest first.
func (c *Control) SearchEvidence(ctx context.Context, q EvidenceQuery) (Page[Evidence], error) {
	entries, err := c.indexedEvidence(ctx)
	if err != nil {
		return Page[Evidence]{}, err
	}
	words := strings.Fields(strings.ToLower(q.Search))
	var matches []*evidenceEntry
	for i := range entries {
		e := &entries[i]
		if (q.Kind == "" || q.Kind == e.kind) && (q.Split == "" || q.Split == e.split) && hasWords(e.words, words) {
			matches = append(matches, e)
		}
	}
	q.Search = ""
	page, err := evidenceListing.page(matches, q.ListQuery)
	if err != nil {
		return Page[Evidence]{}, err
	}
	found, err := c.readEvidence(ctx, page.Items)
	return Page[Evidence]{Items: found, NextCursor: page.NextCursor}, err
}

func (c *Control) readEvidence(ctx context.Context, entries []*evidenceEntry) ([]Evidence, error) {
	keys := make([]string, len(entries))
	for i, e := range entries {
		keys[i] = e.key
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	items, err := c.store.Get(ctx, evidenceTable, keys...)
	found := []Evidence{}
	for _, item := range items {
		var e Evidence
		if item.Version == 0 { // the store was emptied
			continue
		}
		if err := json.Unmarshal(item.Value, &e); err != nil {
			return nil, fmt.Errorf("read evidence %s: %w", item.Key, err)
		}
		found = append(found, e)
	}
	return found, err
}
