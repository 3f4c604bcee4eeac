// Finds what the gateway cannot settle by itself.
import { count, duration, named, percent, plural, sentence, usd } from '../core/format.js';
import { now } from '../core/live.js';
import { link } from '../core/route.js';
import { experimentFinding } from './experiment.js';
import { proposalFinding } from './proposal.js';
import { splitFinding } from './split.js';
/** @import {Proposal, Split, Status} from '../types.js' */
/** @import {Story} from './split.js' */
/** @import {Tone} from '../ui/parts.js' */

/** @typedef {{about: string, text: string, tone: Tone, href?: string}} Concern */

// A variant is failing from this many errors, if they are this share of its recent requests.
const leastErrors = 5;
const leastErrorRate = 0.05;

/** The variants that still get traffic and are failing it. @param {Split} split */
export const failing = (split) => Object.entries(split.recent ?? {}).filter(([name, { requests, errors }]) =>
  errors >= leastErrors && errors >= leastErrorRate * requests && split.variants.find((v) => v.name === name)?.share !== 0);

/** What is wrong with a split, beyond what its own sentence says. @param {Split} split @returns {Concern[]} */
export function faults(split) {
  const { canary_status: canary } = split;
  const concern = (/** @type {Tone} */ tone, /** @type {string} */ text) => ({ about: split.name, href: link('splits', split.name), tone, text: sentence(text) });
  return [
    ...failing(split).map(([name, { requests, errors }]) =>
      concern('bad', `${named(name)} failed ${percent(errors / requests)} of its ${plural(requests, 'request')} in the last five minutes`)),
    ...(split.status_reason && split.status !== 'failed' ? [concern('bad', split.status_reason)] : []),
    ...(canary?.held && canary.since
      ? [concern('warn', `${named(canary.candidate)} has been held for ${duration((now() - Date.parse(canary.since)) / 1000)}: ${canary.last_check?.reason}`)] : []),
    ...(split.warnings ?? []).map((warning) => concern('warn', warning)),
  ];
}

/** @param {Story} story @returns {Concern[]} */
function splitConcerns(story) {
  const { split, experiment } = story;
  const concerns = faults(split);
  if (split.status === 'failed' || split.canary_status?.state === 'paused') {
    const { text, tone = 'warn' } = splitFinding({ split });
    concerns.push({ about: split.name, href: link('splits', split.name), text, tone });
  }
  if (!experiment?.result) return concerns;
  const { winner, sample_ratio_mismatch: mismatch } = experiment.result;
  const about = { about: split.name, href: link('experiments', experiment.id) };
  const { text, tone = 'plain' } = experimentFinding(experiment);
  if (experiment.status === 'running' && mismatch) concerns.push({ ...about, tone, text });
  if (experiment.status === 'completed' && !experiment.rolled_out_at && winner && split.variants.some((v) => v.name === winner && v.share !== 1)) {
    concerns.push({ ...about, tone, text: `${named(winner)} won its experiment, and waits for someone to roll it out.` });
  }
  return concerns;
}

/** @param {Status} status @returns {Concern[]} */
function gatewayConcerns({ store, last_reload: reload, predictions, budget }) {
  /** @type {[boolean, Tone, string][]} */
  const checks = [
    [store.state !== 'ok', 'bad', 'The store is away. Traffic is served, but figures, feedback and changes have to wait.'],
    [!reload.ok, 'bad', `The file was refused, so the one before stays in force. ${reload.error ?? ''}`],
    [predictions.dropped > 0, 'warn', `${count(predictions.dropped)} records were dropped because the store fell behind.`],
    [predictions.retention_shortened, 'warn', `The store is full, so predictions are kept for only ${duration(predictions.retention_seconds)}.`],
    [budget.exhausted, 'warn', `Today's budget of ${usd(budget.daily_usd)} is spent, so proposals, judges and paid shadows are halted.`],
    ...store.warnings.map((warning) => /** @type {[boolean, Tone, string]} */ ([true, 'warn', sentence(warning)])),
  ];
  return checks.filter(([applies]) => applies).map(([, tone, text]) => ({ about: 'Gateway', tone, text }));
}

/** @param {Status} status @param {Story[]} stories @param {Proposal[]} proposals @returns {Concern[]} The gravest first. */
export function concerns(status, stories, proposals) {
  const order = ['bad', 'warn', 'good', 'plain'];
  /** @type {Concern[]} */
  const vetoable = proposals.filter((p) => p.status === 'grace_period')
    .map((p) => ({ about: p.split ?? 'Proposal', href: link('proposals', p.id), tone: 'warn', text: proposalFinding(p).text }));
  return [...gatewayConcerns(status), ...vetoable, ...stories.flatMap(splitConcerns)].sort((a, b) => order.indexOf(a.tone) - order.indexOf(b.tone));
}
