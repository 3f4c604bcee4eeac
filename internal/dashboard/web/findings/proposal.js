import { capital, duration, named, plural, words } from '../core/format.js';
import { now } from '../core/live.js';
import { analysisFinding } from './experiment.js';
/** @import {Proposal} from '../types.js' */
/** @import {Finding} from '../ui/parts.js' */

/** The seconds until it may be activated. @param {Proposal} proposal */
export const graceLeft = ({ status, grace_ends_at: ends }) => (status === 'grace_period' && ends ? Math.max(0, Date.parse(ends) - now()) / 1000 : 0);

/** Names one of the two values within a sentence. @param {Proposal} proposal @param {string} arm */
export function valueName(proposal, arm) {
  const [value, role] = arm === 'variant_a' ? [proposal.variant_a, 'baseline'] : [proposal.variant_b, 'proposed'];
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  if (value == null) return `the present ${proposal.param}`;
  if (!/^\S{1,40}$/.test(text)) return `the ${role} ${proposal.param}`;
  return proposal.param === 'model' ? named(text) : named(`${proposal.param} ${text}`);
}

/** @param {Proposal} proposal @returns {Finding} */
export function proposalFinding(proposal) {
  const { status, analysis, summary } = proposal;
  const called = (/** @type {string} */ arm) => valueName(proposal, arm);
  const trial = `trial of ${called('variant_b')}`;
  if (status === 'proposed') return { label: 'Proposed', text: `A ${trial} is proposed, and does nothing until it is started.` };
  if (status === 'vetoed') return { label: 'Vetoed', text: `The ${trial} was vetoed.` };
  if (status === 'reverted') return { label: 'Reverted', tone: 'warn', text: `The ${trial} was cut short, and traffic is routed as before.` };
  if (status === 'grace_period') {
    const left = graceLeft(proposal);
    return { label: 'Veto window', tone: 'warn', text: `A ${trial} may begin ${left ? `in ${duration(left)}` : 'at any moment'}, unless someone vetoes it.` };
  }
  const ended = status === 'concluded';
  const label = proposal.adopted ? 'Adopted' : capital(words(status));
  if (analysis && (analysis.leader || !summary.measurements)) {
    const finding = analysisFinding(analysis, ended, called);
    return { ...finding, label, text: finding.text.replace(/^the /, 'The ') };
  }
  const measured = plural(summary.measurements, 'measurement');
  return summary.better
    ? { label, tone: 'good', text: `The evidence of ${measured} favours ${called(summary.better)}.` }
    : { label, tone: ended ? 'plain' : 'busy', text: `The ${trial} shows no difference after ${measured}.` };
}
