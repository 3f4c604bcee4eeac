import { named, percent, plural } from '../core/format.js';
import { metric } from '../core/metrics.js';
/** @import {CanaryStatus, Check} from '../types.js' */
/** @import {Finding} from '../ui/parts.js' */

/** The guardrail that caused a rollback, unless a person did. @param {Check | null} check */
export const culprit = (check) => (check?.manual ? undefined : check?.guardrails?.find((g) => g.status === 'failed'));

/** @param {string} candidate @param {string} control @param {Check | null} check @returns {Finding} */
export function rolledBack(candidate, control, check) {
  const failed = culprit(check);
  let why = check?.manual ? ' by hand' : '';
  if (failed) {
    const { name, format } = metric(failed.metric);
    why = `: its ${name} was ${format(failed.candidate.value)}, against ${format(failed.control.value)} for ${named(control)}`;
  }
  return { label: 'Rolled back', tone: 'bad', text: `${named(candidate)} was rolled back${why}.` };
}

/** @param {string} candidate @param {Check | null} check @returns {Finding} */
export function promoted(candidate, check) {
  const proven = !!check?.guardrails?.length && check.guardrails.every((g) => g.status === 'passed');
  let how = proven ? 'passed every guardrail and was promoted' : 'was promoted';
  if (check?.manual) how = `was promoted by hand${proven ? '' : ', before its guardrails had passed,'}`;
  return { label: 'Promoted', tone: 'good', text: `${named(candidate)} ${how} to all of the traffic.` };
}

/** @param {CanaryStatus} canary @param {string} control @returns {Finding} */
export function canaryFinding({ state, candidate, percentage, settled, last_check: check }, control) {
  if (state === 'rolled_back') return rolledBack(candidate, control, check);
  if (state === 'promoted') return promoted(candidate, check);
  const share = `${percent(percentage / 100)} of the traffic`;
  if (state === 'paused') return { label: 'Paused', tone: 'warn', text: `${named(candidate)} is paused at ${share} until someone resumes it.` };
  if (settled) return { label: 'Settled', tone: 'good', text: `${named(candidate)} passed its final stage and stays at ${share}.` };
  const guardrails = check?.guardrails ?? [];
  if (!check?.requests) return { label: 'On trial', tone: 'busy', text: `${named(candidate)} is on trial, with no evidence from this stage yet.` };
  const passed = guardrails.filter((g) => g.status === 'passed').length;
  return {
    label: 'On trial', tone: 'busy',
    text: `${named(candidate)} is on trial with ${share}, and has passed ${passed} of ${plural(guardrails.length, 'guardrail')} so far.`,
  };
}
