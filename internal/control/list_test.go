package control

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPagesTogetherAreTheSortedList(t *testing.T) {
	byInitial := listing[string]{
		id:    func(s string) string { return s },
		sorts: map[string]func(string) string{"initial": func(s string) string { return s[:1] }},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var items []string
		for i := range random.IntN(60) {
			items = append(items, fmt.Sprint(random.IntN(5), "-", i))
		}
		q, want := ListQuery{Sort: "initial", Limit: 1 + random.IntN(8)}, slices.Sorted(slices.Values(items))
		if random.IntN(2) == 0 {
			q.Sort = "-initial"
			slices.Reverse(want)
		}
		var got []string
		for more := true; more; {
			page, err := byInitial.page(items, q)
			if more = page.NextCursor != nil; err != nil || len(page.Items) > q.Limit || more && len(page.Items) < q.Limit {
				t.Fatalf("a page of %d for %+v: %v", len(page.Items), q, err)
			}
			if got = append(got, page.Items...); more {
				q.Cursor = *page.NextCursor
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v gave %v, want %v", q, got, want)
		}
	}
}
