package canary_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/internal/canary"
)

// play takes a canary through steps: a check's action ("!advance"), a candidate's
// revision ("=r3"), new settings ("@..."), a command, "stop" or "start".
func play(t *testing.T, steps string) (s canary.State, stageIDs []string) {
	t.Helper()
	judge, now, current := judgeOf(t, ""), noon, subject
	for step := range strings.FieldsSeq("start " + steps) {
		now = now.Add(time.Minute)
		var err error
		switch rest := step[1:]; {
		case step[0] == '!':
			s = judge.Apply(s, &canary.Check{Action: canary.Action(rest), Time: now})
		case step[0] == '=':
			current.Candidate.Revision = rest
		case step[0] == '@':
			judge = judgeOf(t, rest)
		case step == "control":
			current.Control.Revision += "+"
		case step == "abandon":
			s = s.Abandon()
		case step == "start" || step == "stop":
			current.Serving = step == "start"
		default:
			if s, err = judge.Obey(s, canary.Command(step), nil, now); err != nil {
				return canary.State{Phase: "refused"}, nil
			}
		}
		s = judge.Follow(s, current, now)
		if again := judge.Follow(s, current, now.Add(time.Second)); !reflect.DeepEqual(again, s) {
			t.Fatalf("%s: following twice after %s changes %+v to %+v", steps, step, s, again)
		}
		if id := s.StageID(); id != "" && !slices.Contains(stageIDs, id) {
			stageIDs = append(stageIDs, id)
		}
	}
	return s, stageIDs
}

func TestTransitions(t *testing.T) {
	// The last figure counts the stages whose evidence was kept apart.
	for steps, want := range map[string]string{
		"":                                      "progressing 5 1",
		"!hold !advance":                        "progressing 25 2",
		"!advance !advance !advance":            "promoted 100 3",
		"!advance !advance !advance rollback":   "rolled_back 0 3",
		"!advance !rollback":                    "rolled_back 0 2",
		"!rollback stop start control rollback": "rolled_back 0 1",
		"!rollback restart":                     "progressing 5 2",
		"!rollback promote":                     "refused 0 0",
		"!rollback resume":                      "refused 0 0",
		"promote pause":                         "refused 0 0",
		"promote promote":                       "promoted 100 1",
		"pause pause":                           "paused 5 1",
		"pause resume":                          "progressing 5 1",
		"pause !rollback":                       "rolled_back 0 1",
		"!advance =r3":                          "progressing 5 3",
		"promote =r3":                           "progressing 5 2",
		"!rollback =r3":                         "progressing 5 2",
		"!rollback =r3 =r2":                     "rolled_back 0 2",
		"!rollback restart =r3 =r2":             "progressing 5 4",
		"promote =r3 !rollback =r2":             "rolled_back 0 2",
		"!rollback abandon":                     "rolled_back 0 1",
		"promote abandon":                       "progressing 5 2",
		"!advance control":                      "progressing 25 3",
		"!advance stop start":                   "progressing 25 3",
		`!advance @"bake":"1m"`:                 "progressing 25 2",
		`!advance @"stages":[10,40,100]`:        "progressing 10 3",
		`@"start":50`:                           "progressing 50 2",
		`@"stages":[5] !stay !stay`:             "progressing 5 1",
		`@"stages":[5] !stay promote`:           "promoted 100 1",
	} {
		s, stageIDs := play(t, steps)
		if got := fmt.Sprint(s.Phase, " ", s.Percentage, " ", len(stageIDs)); got != want {
			t.Errorf("%s: got %s, want %s", steps, got, want)
		}
	}
}

func TestLongHoldIsAnnouncedOnce(t *testing.T) {
	judge := judgeOf(t, "")
	s := judge.Follow(canary.State{}, subject, noon)
	var announced []int
	for hour := range 12 {
		check := &canary.Check{Action: canary.Hold, Time: noon.Add(time.Duration(hour) * time.Hour)}
		if s = judge.Apply(s, check); s.Decision == check {
			announced = append(announced, hour)
		}
	}
	if !slices.Equal(announced, []int{6}) {
		t.Errorf("announced at hours %v, want 6", announced)
	}
}
