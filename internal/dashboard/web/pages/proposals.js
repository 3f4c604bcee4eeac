import { h } from '../core/dom.js';
import { count, moment, number, plural, range, signed, usd } from '../core/format.js';
import { need, needAll, together } from '../core/live.js';
import { metric } from '../core/metrics.js';
import { link } from '../core/route.js';
import { proposalFinding, valueName } from '../findings/proposal.js';
import { analysisSections, progress } from '../sections/analysis.js';
import { gauge, limits } from '../sections/limits.js';
import { vetoAction } from '../ui/actions.js';
import { entries } from '../ui/entries.js';
import { filter, pagedList, searchBox } from '../ui/filters.js';
import { code, empty, facts, lead, meter, panel, phrase } from '../ui/parts.js';
import { colourAt, swatch } from '../ui/variants.js';
/** @import {Proposal, Status} from '../types.js' */

/** @param {Proposal[]} proposals */
const proposalList = (proposals) => entries(proposals.map((p) => ({
  id: p.id, href: link('proposals', p.id), finding: proposalFinding(p), time: p.ended_at ?? p.created_at,
  about: [p.split, `by ${p.proposer}`, !!p.ended_at && `cost ${usd(p.cost_usd)}`],
  more: !p.ended_at && [h('blockquote', {}, p.hypothesis), limits(p), h('div.actions', {}, vetoAction(p))],
})));

export function list() {
  const [{ budget }, open, results] = together(
    /** @returns {Status} */ () => need('status'),
    /** @returns {Proposal[]} */ () => needAll('proposals', { open: 'true' }),
    () => pagedList('proposals', ['status'], proposalList,
      empty('A proposal lets an agent or a colleague try one change on real traffic, within a veto window, a budget and a time limit.', 'gateway proposals create --help')),
  );
  const waiting = open.filter((p) => p.status === 'grace_period').length;
  const running = open.filter((p) => p.activated_at).length;
  const first = waiting ? `${plural(waiting, 'proposal is', 'proposals are')} waiting out the veto window` : 'No proposal is in its veto window';
  return [
    lead({ text: `${first}, and ${running ? `${count(running)} ${running > 1 ? 'are' : 'is'}` : 'none is'} running.` }),
    panel('Today\'s budget', 'Shared with judges, comparisons and shadows', gauge('Since midnight UTC', usd(budget.spent_usd), `of ${usd(budget.daily_usd)} spent`,
      meter('Budget spent today', (budget.spent_usd ?? 0) / budget.daily_usd, budget.exhausted ? 'bad' : 'busy'))),
    panel('Proposals', [searchBox('Search proposals'), filter('status', ['proposed', 'grace_period', 'active', 'monitoring', 'concluded', 'vetoed', 'reverted'])], results),
  ];
}

/** @param {string} id */
export function one(id) {
  /** @type {Proposal} */
  const p = need(`proposals/${id}`);
  const { analysis, summary } = p;
  const value = (/** @type {string} */ name, /** @type {unknown} */ content, /** @type {number} */ place) =>
    h('div.answer', {}, h('b', {}, swatch(name, colourAt(place))), content === null ? h('p.muted', {}, 'As the split has it') : code(content));
  return [
    lead(proposalFinding(p), p.verdict && `${p.status === 'vetoed' ? 'Reason' : 'Verdict'}: ${p.verdict}`, {
      trail: [h('a', { href: '#/proposals' }, 'Proposals'), p.split && h('a', { href: link('splits', p.split) }, p.split), h('b', {}, p.param)],
      actions: vetoAction(p),
    }),
    panel('Limits', 'Enforced by the gateway', limits(p), analysis && !p.ended_at && progress(analysis)),
    panel('The change', null,
      h('blockquote', {}, p.hypothesis),
      h('div.sides', {}, value('Baseline', p.variant_a, 0), value('Proposed', p.variant_b, 1)),
      facts({
        Parameter: p.param, 'Proposed by': p.proposer, Made: moment(Date.parse(p.created_at)), 'May run for': p.max_duration,
        'Decided by': analysis ? metric(analysis.primary_metric).name : p.primary_metric && metric(p.primary_metric).name,
        Adopted: p.adopted && phrase(valueName(p, p.adopted)),
      })),
    analysis && analysisSections(analysis, (arm) => (arm === 'variant_a' ? 'baseline' : 'proposed')),
    summary.measurements > 0 && panel('Measurements', 'As reported by the proposer', facts({
      Pairs: count(summary.measurements), 'Baseline mean': number(summary.mean_a), 'Proposed mean': number(summary.mean_b),
      Difference: signed(number)(summary.mean_delta), '95% interval': range(summary.interval, signed(number)),
    })),
  ];
}
