import { capital, count, named, number, plural } from '../core/format.js';
/** @import {ComparisonJob} from '../types.js' */
/** @import {Finding} from '../ui/parts.js' */

/** @param {ComparisonJob} job @returns {Finding} */
export function comparisonFinding(job) {
  const { control_name: control, variant_name: variant } = job;
  if (isRunning(job)) {
    return { label: capital(job.status), tone: 'busy', text: `${named(variant)} and ${named(control)} have answered ${count(job.finished)} of ${plural(job.scenarios, 'scenario')}.` };
  }
  if (!job.pairs) return { label: 'No result', tone: 'warn', text: `No pair of answers from ${named(variant)} and ${named(control)} could be scored.` };
  const pairs = plural(job.pairs, 'pair');
  const failedMore = job.variant_errors > job.control_errors;
  const caveat = (failedMore ? `, but ${named(variant)} failed ${plural(job.variant_errors, 'scenario')}` : '')
    + (job.finished < job.scenarios ? '; the run ended early' : '');
  /** @type {Finding} */
  let finding = { label: 'Inconclusive', text: `${pairs} cannot tell ${named(variant)} from ${named(control)}${caveat}.` };
  if (job.verdict === 'equivalent') finding = { label: 'Equivalent', text: `${named(variant)} and ${named(control)} score the same over ${pairs}${caveat}.` };
  if (job.verdict === 'supported') {
    const [winner, loser, high, low] = job.winner === variant
      ? [variant, control, job.variant_avg, job.control_avg] : [control, variant, job.control_avg, job.variant_avg];
    finding = { label: 'Better', tone: 'good', text: `${named(winner)} answers better than ${named(loser)}, scoring ${number(high)} against ${number(low)} over ${pairs}${caveat}.` };
  }
  return job.regression ? { ...finding, label: 'Regression', tone: 'bad' } : finding;
}

/** @param {ComparisonJob} job */
export const isRunning = ({ status }) => status === 'running' || status === 'cancelling';
