package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// soundHistory has two replicas, and one request each second from 0 s to 5 s:
// three of ann to shop, and after a stop of even at 2.5 s three uncounted ones to that.
func soundHistory() *history {
	h := &history{size: 2, outputs: map[string]bool{"{}": true}}
	for i := range 6 {
		r := &request{
			span: at(float64(i), 0.01), name: fmt.Sprint(i), split: even, entity: "ann", replica: i % 2, variant: "old",
			answer: strings.Join(answerTo(fmt.Sprint(i), false), ""), deliveries: []delivery{{controlBackend, sound, "0"}},
		}
		if i < 3 {
			r.split, r.id, r.stored, r.copies = shop, "p_"+r.name, &prediction{Reason: "sticky", Outcome: "success"}, 1
		}
		h.requests = append(h.requests, r)
	}
	h.requests[0].feedback, h.requests[0].stored.Reward = []feedback{{at(0.5, 0.01), 1, 200}}, new(1.0)
	h.changes = []change{{at(2.5, 0.01), 0, settings[1][0]}}
	h.audits = []audit{{at: 9 * time.Second, splits: []map[string]string{{even: `{"status": "stopped"}`}}}}
	h.count(counters{3, 1, 1})
	return h
}

func at(start, length float64) span {
	return span{time.Duration(start * 1e9), time.Duration((start + length) * 1e9)}
}

func (h *history) count(c counters) {
	h.audits[0].counters, h.audits[0].logged = []map[string]counters{{shop: c}, {shop: c}}, map[string]counters{shop: c}
}

func TestCheckerTellsBrokenPromisesFromExcusedOnes(t *testing.T) {
	t.Parallel()
	type edit func(*history)
	suffer := func(k kind, replica int, s span) edit {
		return func(h *history) { h.faults = append(h.faults, fault{s, k, replica}) }
	}
	fail := func(h *history) { h.requests[1].failed = true }
	cut := func(h *history) { h.requests[1].deliveries[0].conduct = cuts }
	lose := func(h *history) { h.requests[1].stored = nil; h.count(counters{2, 1, 1}) }
	move := func(h *history) { h.requests[1].variant = "new" }
	forget := func(h *history) { h.requests[0].stored.Reward = nil; h.count(counters{3, 0, 0}) }
	disobey := func(h *history) { h.requests[3].variant = "new" }
	hashed := func(h *history) { h.requests[1].stored.Reason = "hash: store unavailable" }

	for name, c := range map[string]struct {
		edits  []edit
		broken string
	}{
		"sound":                       {nil, ""},
		"failure":                     {[]edit{fail}, "no failure"},
		"failure in an outage":        {[]edit{fail, suffer(frozen, 0, at(0.9, 1))}, "no failure"},
		"failure at another's death":  {[]edit{fail, suffer(killed, 0, at(1, 1))}, "no failure"},
		"failure at its death":        {[]edit{fail, suffer(killed, 1, at(1, 1))}, ""},
		"failure in flight at a stop": {[]edit{fail, suffer(stopped, 1, at(1, 1))}, "no failure"},
		"delay":                       {[]edit{func(h *history) { h.requests[1].span = at(1, 0.2) }}, "no delay"},
		"half an answer":              {[]edit{func(h *history) { h.requests[1].answer = `{"request": "1", ` }}, "whole answers"},
		"another's answer":            {[]edit{func(h *history) { h.requests[1].answer = h.requests[0].answer }}, "whole answers"},
		"cut answer as a success":     {[]edit{fail, cut}, "outcomes"},
		"delivered twice": {[]edit{func(h *history) {
			h.requests[1].deliveries = []delivery{{"b", sound, "0"}, {controlBackend, sound, "0"}}
		}}, "one delivery"},
		"invalid file in force":     {[]edit{func(h *history) { h.requests[1].deliveries[0].edition = invalidEdition }}, "invalid file"},
		"stored twice":              {[]edit{func(h *history) { h.requests[1].copies = 2 }}, "predictions"},
		"lost":                      {[]edit{lose}, "predictions"},
		"lost at a stop":            {[]edit{lose, suffer(stopped, 1, at(1.1, 1))}, "predictions"},
		"lost long before a kill":   {[]edit{lose, suffer(killed, 1, at(1.3, 1))}, "predictions"},
		"lost just before a kill":   {[]edit{lose, suffer(killed, 1, at(1.2, 1))}, ""},
		"lost to outage and kill":   {[]edit{lose, suffer(frozen, 0, at(1.1, 1)), suffer(killed, 1, at(1.9, 1))}, ""},
		"lost before a failover":    {[]edit{lose, suffer(failedOver, 0, at(1.3, 1))}, "predictions"},
		"lost in a failover":        {[]edit{lose, suffer(failedOver, 0, at(0.9, 1))}, ""},
		"counted twice":             {[]edit{func(h *history) { h.count(counters{4, 1, 1}) }}, "counts"},
		"rewarded twice":            {[]edit{func(h *history) { h.count(counters{3, 2, 2}) }}, "counts"},
		"counters unlike the log":   {[]edit{func(h *history) { h.audits[0].logged[shop] = counters{3, 1, 0} }}, "counts"},
		"replicas count apart":      {[]edit{func(h *history) { h.audits[0].counters[1][shop] = counters{} }}, "counts"},
		"old counts flushed":        {[]edit{lose, suffer(flushed, 0, at(8, 0))}, "counts"},
		"new counts flushed":        {[]edit{lose, suffer(flushed, 0, at(1.1, 0))}, ""},
		"feedback lost":             {[]edit{forget}, "feedback kept"},
		"feedback lost to a kill":   {[]edit{forget, suffer(killed, 0, at(0.52, 0.1))}, "feedback kept"},
		"feedback in a failover":    {[]edit{forget, suffer(failedOver, 0, at(0.4, 0.2))}, ""},
		"feedback refused":          {[]edit{forget, func(h *history) { h.requests[0].feedback[0].status = 404 }}, "feedback taken"},
		"moved":                     {[]edit{move}, "stickiness"},
		"moved after a kill":        {[]edit{move, suffer(killed, 1, at(0.1, 0.1))}, "stickiness"},
		"moved without the store":   {[]edit{move, hashed}, ""},
		"moved by a failover":       {[]edit{move, suffer(failedOver, 0, at(0, 1.5))}, ""},
		"stop ignored":              {[]edit{disobey}, "overrides"},
		"stop unheard in an outage": {[]edit{disobey, suffer(frozen, 0, at(2.6, 1))}, ""},
		"stop forgotten":            {[]edit{func(h *history) { h.audits[0].splits[0][even] = `{"status": "running"}` }}, "admin changes"},
		"leak":                      {[]edit{func(h *history) { h.outputs["key SECRET-backend"] = true }}, "secrets"},
	} {
		h := soundHistory()
		for _, edit := range c.edits {
			edit(h)
		}
		if v := check(h); strings.Join(slices.Sorted(maps.Keys(v.broken)), ", ") != c.broken {
			t.Errorf("%s: got %q, want %q", name, v.broken, c.broken)
		}
	}
}
