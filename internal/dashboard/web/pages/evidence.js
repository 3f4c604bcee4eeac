// What ended canaries, experiments, comparisons and proposals have shown.
import { h } from '../core/dom.js';
import { capital, named, usd } from '../core/format.js';
import { need, together } from '../core/live.js';
import { link } from '../core/route.js';
import { promoted, rolledBack } from '../findings/canary.js';
import { comparisonFinding } from '../findings/comparison.js';
import { experimentFinding } from '../findings/experiment.js';
import { proposalFinding } from '../findings/proposal.js';
import { entries } from '../ui/entries.js';
import { filter, pagedList, searchBox } from '../ui/filters.js';
import { code, empty, fold, lead, panel } from '../ui/parts.js';
/** @import {Check, ComparisonJob, Evidence, Experiment, Page, Proposal} from '../types.js' */
/** @import {Finding} from '../ui/parts.js' */

/** @typedef {{control: {name: string}, last_check: Check | null}} CanaryResult */

/** @param {Evidence} evidence @returns {Finding} */
function finding({ kind, name, verdict, result }) {
  if (kind === 'proposal') return proposalFinding(/** @type {Proposal} */ (result));
  if (kind === 'experiment') return experimentFinding(/** @type {Experiment} */ (result));
  if (kind === 'comparison') return comparisonFinding(/** @type {ComparisonJob} */ (result));
  const { control, last_check: check } = /** @type {CanaryResult} */ (result);
  if (verdict === 'rolled_back') return rolledBack(name, control.name, check);
  if (verdict === 'promoted') return promoted(name, check);
  return { label: capital(verdict), text: verdict === 'settled' ? `${named(name)} passed its final stage.` : `The rollout of ${named(name)} was ${verdict}.` };
}

/** @param {Evidence[]} items */
const evidenceList = (items) => entries(items.map((e) => ({
  id: `${e.id} ${e.time}`, finding: finding(e), time: e.time, about: [e.kind, e.split, e.name, e.cost_usd !== null && `cost ${usd(e.cost_usd)}`],
  href: e.kind === 'canary' ? e.split && link('splits', e.split) : link(`${e.kind}s`, e.id),
  more: [
    e.kind === 'proposal' && h('p.muted', {}, capital(e.verdict)),
    fold('The record', code({ variants: e.variants, settings: e.settings, result: e.result })),
  ],
})));

export function list() {
  const [{ items: [latest] }, results] = together(
    /** @returns {Page<Evidence>} */ () => need('evidence?limit=1'),
    () => pagedList('evidence', ['kind'], evidenceList, empty('When a canary, an experiment, a comparison or a proposal ends, what it showed is kept here for good.')),
  );
  return [
    lead({ text: latest ? finding(latest).text : 'Nothing has ended yet, so there is no evidence.' },
      latest && 'That is the latest finding. Search the rest by prompt, model or verdict before you try something again.'),
    panel('Evidence', [searchBox('Search evidence'), filter('kind', ['canary', 'experiment', 'comparison', 'proposal'])], results),
  ];
}
