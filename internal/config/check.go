package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store/redis"
)

// check returns everything wrong with the values that were read.
func (l *loader) check(f *File) split.Problems {
	catalog := f.Catalog()
	ps := catalog.Validate()
	if len(f.Backends) == 0 {
		ps.Addf("backends", "declare at least one backend")
	}
	if f.DefaultBackend != "" {
		ps.Check(catalog.CheckBackend(f.DefaultBackend), "default_backend")
	}
	for name, b := range f.Backends {
		ps.Check(l.checkAuthority(b.CAFile), "backends", name, "ca_file")
	}
	for i := range f.Templates {
		ps.Nest(compileTemplate(&f.Templates[i]), "templates", strconv.Itoa(i))
	}
	for i, hook := range f.Webhooks {
		_, err := split.ParseHTTPURL(hook.URL)
		ps.Check(err, "webhooks", strconv.Itoa(i), "url")
	}
	ps.Nest(l.checkSplits(f.Splits, catalog), "splits")
	ps.Nest(l.checkAmounts(f))
	ps.Nest(f.Store.check(), "store")
	if !l.offline {
		ps.Nest(l.checkPorts(f))
	}
	return ps
}

func (l *loader) checkSplits(splits []split.Spec, catalog *split.Catalog) split.Problems {
	var ps split.Problems
	first := map[string]int{}
	var readable []int // the splits whose match was read in full
	for i := range splits {
		s, index := &splits[i], strconv.Itoa(i)
		if earlier, taken := first[s.Name]; taken && s.Name != "" {
			ps.Check(fmt.Errorf("duplicate name %q: the split on line %d has it", s.Name, l.splitLine(earlier)), index, "name")
		} else {
			first[s.Name] = i
		}
		if l.offline {
			ps.Nest(compileSplit(s, catalog, s.ValidateOffline(catalog)), index)
			continue
		}
		ps.Nest(CheckSplit(s, catalog), index)
		if l.incomplete("splits", index, "match") {
			continue
		}
		for _, earlier := range readable {
			if splits[earlier].Match.Covers(&s.Match) {
				ps.Check(fmt.Errorf("split %q is unreachable: %q on line %d takes all of its requests first; narrow that one's match, or move this one above it",
					s.Name, splits[earlier].Name, l.splitLine(earlier)), index, "match")
				break
			}
		}
		readable = append(readable, i)
	}
	return ps
}

func (l *loader) splitLine(i int) int { return l.line([]string{"splits", strconv.Itoa(i)}) }

func (l *loader) checkAuthority(path string) error {
	if path == "" {
		return nil
	}
	pem, err := l.readFile(path)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return err
}

func (l *loader) checkAmounts(f *File) split.Problems {
	var ps split.Problems
	require := func(ok bool, message string, path ...string) {
		if !ok {
			ps.Check(errors.New(message), path...)
		}
	}
	require(f.Tick >= split.Duration(time.Millisecond) && f.Tick <= split.Duration(time.Hour), "must be from 1ms to 1h", "tick")
	require(f.Limits.MaxBody > 0, "must be above 0", "limits", "max_body")
	require(f.Limits.MaxHeld >= f.Limits.MaxBody, "must be at least max_body", "limits", "max_held")
	require(f.Store.Retention > 0 || !l.given("store", "retention"), "must be above 0", "store", "retention")
	require(f.Budgets.DailyUSD >= 0, "must not be negative", "budgets", "daily_usd")
	require(f.Budgets.ProposalUSD >= 0, "must not be negative", "budgets", "proposal_usd")
	require(f.Budgets.ProposalDuration > 0, "must be above 0", "budgets", "proposal_duration")
	return ps
}

func (s *Store) check() split.Problems {
	var ps split.Problems
	if s.Redis == "" && s.Path == "" {
		ps.Addf("path", "must name a folder")
	}
	if s.Redis != "" {
		ps.Check(redis.CheckURL(s.Redis), "redis")
	}
	return ps
}
