// A canary's stages, and each guardrail's interval against its margin.
import { intervalPlot } from '../charts/interval.js';
import { h } from '../core/dom.js';
import { capital, count, percent, plural, sentence, signed } from '../core/format.js';
import { metric } from '../core/metrics.js';
import { ago, badge, panel } from '../ui/parts.js';
import { table } from '../ui/table.js';
/** @import {CanaryStatus, Guardrail, Reading} from '../types.js' */
/** @import {Tone} from '../ui/parts.js' */

/** @type {Record<Guardrail['status'], {label: string, tone: Tone}>} */
const findings = {
  passed: { label: 'Passed', tone: 'good' },
  failed: { label: 'Failed', tone: 'bad' },
  undecided: { label: 'Undecided', tone: 'busy' },
  no_data: { label: 'No data', tone: 'plain' },
};

/** @param {CanaryStatus} canary */
export function stages({ stages: shares, stage, state, settled }) {
  const [tone, word] = {
    progressing: settled ? ['good', 'settled'] : ['busy', 'now'], paused: ['warn', 'paused'], promoted: ['good', 'promoted'], rolled_back: ['bad', 'rolled back'],
  }[state];
  return h('ol.stages', { 'aria-label': 'Stages' }, shares.map((share, i) =>
    h('li', { class: i < stage ? 'good' : i === stage && tone, 'aria-current': i === stage && 'step' },
      h('b', {}, percent(share / 100)), i === stage && ` ${word}`)));
}

/** @param {Guardrail} guardrail */
function against({ metric: key, margin, status, worse_by: { value, low, high } }) {
  if (value === null) return h('span.muted', {}, 'Nothing to compare yet');
  const format = signed((difference) => metric(key).format(difference).replace('%', ' pp'));
  // A very wide interval is cut off, or the margin could not be told from 0.
  const reach = 1.6 * Math.max(Math.abs(value), 2.5 * margin) || 1;
  const bounds = `${low === null ? '−∞' : format(low)} to ${high === null ? '+∞' : format(high)}`;
  const description = `${format(value)} (${low === null && high === null ? 'too few requests for an interval' : bounds})`;
  return [
    h('small', {}, description, key === 'unanswered_rate' && status === 'passed' && '. Its estimate is enough.'),
    intervalPlot({ value, low, high, margin, format, description, tone: findings[status].tone, domain: [value < 0 ? -reach : -reach / 2, reach] }),
  ];
}

/** @param {Guardrail} guardrail @param {Reading} reading */
const side = (guardrail, reading) => [metric(guardrail.metric).format(reading.value), h('small', {}, `n = ${count(reading.count)}`)];

/** @param {CanaryStatus} canary @param {string} control */
export function canarySection(canary, control) {
  const { last_check: check, candidate } = canary;
  const guardrails = check?.guardrails ?? [];
  return panel('Canary', check && [`${plural(check.requests, 'request')} at ${percent(check.percentage / 100)}, judged `, ago(check.time)],
    stages(canary),
    check && h('p', {}, h('b', {}, check.action === 'hold' ? 'Holding: ' : 'Decision: '), sentence(check.reason)),
    guardrails.length > 0 && [
      h('div.guardrails', {}, table(guardrails, (g) => g.metric, [
        { name: 'Guardrail', kind: 'wide', cell: (g) => h('b', {}, metric(g.metric).name.replace(/^(?!p95)./, capital)) },
        { name: 'Finding', cell: (g) => badge(findings[g.status]) },
        { name: `${control}, control`, kind: 'figure', cell: (g) => side(g, g.control) },
        { name: candidate, kind: 'figure', cell: (g) => side(g, g.candidate) },
        { name: `How much worse ${candidate} is`, kind: 'wide', cell: against },
      ])),
      h('p.muted', {}, 'A guardrail passes once its whole interval is left of the margin. It fails when its estimate is past the margin and its whole interval is right of 0. Rates differ by percentage points (pp).'),
    ]);
}
