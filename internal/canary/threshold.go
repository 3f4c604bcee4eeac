package canary

import "time"

// Threshold is our own rendering of a plain threshold rule, which simulations
// print beside [Judge.Decide]. It compares estimates with the same margins at
// every check from min_requests on, and advances when the bake time is over.
func (j *Judge) Threshold(s *State, e *Evidence) Action {
	if e.requests() < j.settings.MinRequests {
		return Hold
	}
	for _, g := range j.guardrails(e) {
		if g.metric != Unanswered && g.measured() && g.excess() > g.margin {
			return Rollback
		}
	}
	if e.Age < time.Duration(j.settings.Bake) {
		return Hold
	}
	return j.pass(s)
}
