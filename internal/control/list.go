package control

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const defaultLimit = 50

// ListQuery is what every list takes.
type ListQuery struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" doc:"Default 50."`
	Cursor string `query:"cursor" maxLength:"2000" doc:"The next_cursor of the page before."`
	Search string `query:"search" maxLength:"1000" doc:"Words that must all occur, in any letter case."`
	Sort   string `query:"sort" maxLength:"100" doc:"A field, with - before it for descending order."`
}

// Page is one page of a list.
type Page[T any] struct {
	Items      []T     `json:"items" nullable:"false"`
	NextCursor *string `json:"next_cursor" doc:"Null on the last page."`
}

// listing says how to search and sort one kind of item.
type listing[T any] struct {
	id   func(T) string
	text func(T) []string
	// sorts give, by field, a key that sorts as text.
	sorts       map[string]func(T) string
	defaultSort string
}

// place is an item's position in an order. As a cursor it stays right when
// items come and go between pages.
type place struct{ Sort, Key, ID string }

// page returns the items that q asks for.
func (l listing[T]) page(items []T, q ListQuery) (Page[T], error) {
	sort := cmp.Or(q.Sort, l.defaultSort)
	field, descending := strings.CutPrefix(sort, "-")
	key := l.sorts[field]
	if key == nil {
		return Page[T]{}, invalid("sort", "cannot sort by %q: use one of %s", field, strings.Join(slices.Sorted(maps.Keys(l.sorts)), ", "))
	}
	after, err := parseCursor(q.Cursor, sort)
	if err != nil {
		return Page[T]{}, err
	}
	compare := func(a, b place) int {
		if descending {
			a, b = b, a
		}
		return cmp.Or(strings.Compare(a.Key, b.Key), strings.Compare(a.ID, b.ID))
	}
	type entry struct {
		place
		item int
	}
	// Only one more than the limit is kept, so a long list costs one pass.
	limit := cmp.Or(max(q.Limit, 0), defaultLimit)
	var entries []entry
	var last *place
	trim := func() {
		slices.SortFunc(entries, func(a, b entry) int { return compare(a.place, b.place) })
		if len(entries) > limit {
			entries, last = entries[:limit+1], new(entries[limit].place)
		}
	}
	words := strings.Fields(strings.ToLower(q.Search))
	for i, item := range slices.Backward(items) { // the newest are most often wanted
		at := place{sort, key(item), l.id(item)}
		if after != nil && compare(at, *after) <= 0 || last != nil && compare(at, *last) > 0 || len(words) > 0 && !containsAll(l.text(item), words) {
			continue
		}
		if entries = append(entries, entry{at, i}); len(entries) > 2*limit {
			trim()
		}
	}
	trim()

	page := Page[T]{Items: []T{}}
	if len(entries) > limit {
		entries = entries[:limit]
		page.NextCursor = new(base64.RawURLEncoding.EncodeToString(details(entries[limit-1].place)))
	}
	for _, e := range entries {
		page.Items = append(page.Items, items[e.item])
	}
	return page, nil
}

func parseCursor(cursor, sort string) (*place, error) {
	if cursor == "" {
		return nil, nil
	}
	var at place
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(data, &at) != nil || at.Sort != sort {
		return nil, invalid("cursor", "this is not a next_cursor of this list in this order")
	}
	return &at, nil
}

// containsAll reports whether each lower-case word occurs in one of the texts.
func containsAll(texts, words []string) bool {
	return hasWords(strings.ToLower(strings.Join(texts, "\n")), words)
}

func hasWords(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// timeKey is a sort key for a time. The zero time comes first.
func timeKey(t time.Time) string { return t.UTC().Format("20060102150405.000000000") }

// numberKey is a sort key for a count.
func numberKey(n int64) string { return fmt.Sprintf("%019d", n) }
