package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/simulate"
	"github.com/turnout-gateway/turnout/internal/split"
)

// truthFlag sets one property of variants, as [VARIANT=]VALUE.
type truthFlag struct {
	name, usage, preset string
	set                 func(t *simulate.Truth, text string) error
}

var truthFlags = []truthFlag{
	{"error-rate", "the share of requests that fail", "1%",
		func(t *simulate.Truth, text string) error { return readNumber(&t.ErrorRate, text) }},
	{"hang-rate", "the share of requests that are never answered", "0",
		func(t *simulate.Truth, text string) error { return readNumber(&t.HangRate, text) }},
	{"latency", "the median latency", "400ms",
		func(t *simulate.Truth, text string) error { return readDuration(&t.Latency, text) }},
	{"latency-spread", "the deviation of the latency's logarithm", "0.5",
		func(t *simulate.Truth, text string) error { return readNumber(&t.Spread, text) }},
	{"reward", "the mean reward or accuracy of a success", "0.8",
		func(t *simulate.Truth, text string) error { return readNumber(&t.Reward, text) }},
	{"reward-slopes", "for linucb: what each feature adds to the reward from its least to its most, as in 0.2,-0.1", "", readSlopes},
	{"cost", "the mean USD of a success", "0.001",
		func(t *simulate.Truth, text string) error { return readNumber(&t.Cost, strings.TrimPrefix(text, "$")) }},
}

// scenarioFlags describe the world that a simulated split meets.
type scenarioFlags struct {
	base   simulate.Scenario
	truths [][]string // by truthFlags
}

func addScenarioFlags(flags *pflag.FlagSet) *scenarioFlags {
	f := &scenarioFlags{base: simulate.Scenario{FeedbackRate: 0.3, FeedbackDelay: 2 * time.Minute}, truths: make([][]string, len(truthFlags))}
	s := &f.base
	duration := func(into *time.Duration, name, usage string) {
		flags.Func(name, usage, func(text string) error { return readDuration(into, text) })
	}
	flags.Float64Var(&s.Rate, "rate", 10, "requests per second")
	flags.IntVar(&s.Entities, "entities", 5000, "how many entities a sticky split has")
	flags.IntVar(&s.Requests, "requests", 0, "end a run after this many requests (default 20000 for a bandit)")
	flags.IntVar(&s.Runs, "runs", 0, "how often to play it (default: as many as take some seconds, up to 1000)")
	flags.Uint64Var(&s.Seed, "seed", 1, "the same seed gives the same report")
	flags.Func("feedback-rate", "the `share` of successes that get feedback (default 30%)",
		func(text string) error { return readNumber(&s.FeedbackRate, text) })
	duration(&s.FeedbackDelay, "feedback-delay", "the mean `time` until feedback comes (default 2m)")
	duration(&s.Patience, "patience", "the `time` after which clients give up (default: never)")
	duration(&s.Duration, "duration", "end a run after this `time` (default for a canary: 6h, or more for a long bake)")
	for i, flag := range truthFlags {
		usage := "`[VARIANT=]VALUE`: " + flag.usage
		if flag.preset != "" {
			usage += " (default " + flag.preset + ")"
		}
		flags.StringArrayVar(&f.truths[i], flag.name, nil, usage)
	}
	return f
}

func (f *scenarioFlags) scenario(spec *split.Spec) (*simulate.Scenario, error) {
	s := f.base
	s.Spec, s.Truths = spec, make([]simulate.Truth, len(spec.Variants))
	for i, flag := range truthFlags {
		// A variant's own value outranks one for all, wherever it stands.
		values := append([]string{flag.preset}, f.truths[i]...)
		slices.SortStableFunc(values, func(a, b string) int { return min(1, strings.Count(a, "=")) - min(1, strings.Count(b, "=")) })
		for _, value := range values {
			if err := flag.apply(&s, value); err != nil {
				return nil, fmt.Errorf("--%s %s: %w", flag.name, value, err)
			}
		}
	}
	return &s, nil
}

func (f *truthFlag) apply(s *simulate.Scenario, value string) error {
	truths := s.Truths
	if at := strings.LastIndex(value, "="); at >= 0 {
		name := strings.TrimSpace(value[:at])
		i := s.Spec.Index(name)
		if i < 0 {
			return fmt.Errorf("the split has no variant %q: %s", name, split.Hint(name, s.Spec.VariantNames()))
		}
		truths, value = truths[i:i+1], value[at+1:]
	}
	for i := range truths {
		if err := f.set(&truths[i], strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

// readNumber takes 0.05 and 5% alike.
func readNumber(into *float64, text string) (err error) {
	digits, isPercentage := strings.CutSuffix(strings.TrimSpace(text), "%")
	if *into, err = strconv.ParseFloat(digits, 64); err != nil {
		return fmt.Errorf("%q is not a number or a percentage", text)
	}
	if isPercentage {
		*into /= 100
	}
	return nil
}

func readDuration(into *time.Duration, text string) error {
	return (*split.Duration)(into).UnmarshalText([]byte(text))
}

func readSlopes(t *simulate.Truth, text string) error {
	fields := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	t.Slopes = make([]float64, len(fields))
	for i, field := range fields {
		if err := readNumber(&t.Slopes[i], field); err != nil {
			return err
		}
	}
	return nil
}
