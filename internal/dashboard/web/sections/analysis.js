// An analysis of live traffic: an experiment's or a proposal's.
import { intervalPlot } from '../charts/interval.js';
import { h } from '../core/dom.js';
import { capital, count, duration, percent, range, signed } from '../core/format.js';
import { metric } from '../core/metrics.js';
import { allMetrics } from '../findings/experiment.js';
import { badge, meter, notice, panel } from '../ui/parts.js';
import { table } from '../ui/table.js';
import { colourAt, swatch } from '../ui/variants.js';
/** @import {Analysis, VariantResult} from '../types.js' */
/** @import {Tone} from '../ui/parts.js' */

/** @typedef {{key: string, control: VariantResult, treatment: VariantResult}} Row */

/** @param {Row} row @returns {{label: string, tone: Tone}} */
function finding({ key, treatment: { significant, difference } }) {
  if (!significant || !difference) return { label: 'Undecided', tone: 'plain' };
  return difference < 0 === !!metric(key).lowerIsBetter ? { label: 'Better', tone: 'good' } : { label: 'Worse', tone: 'bad' };
}

/** @param {Row} row @param {number} reach */
function gain(row, reach) {
  const { relative_improvement: value, relative_improvement_interval: interval, reason } = row.treatment;
  if (value === null || !interval) return h('span.muted', {}, reason ?? 'No interval yet');
  const format = signed(percent);
  const description = `${format(value)} (${range(interval, format)})`;
  return [
    h('small', {}, description),
    intervalPlot({ value, low: interval[0], high: interval[1], domain: [-reach, reach], tone: finding(row).tone, description, format }),
  ];
}

/** @param {Analysis} analysis */
export function progress({ progress: p }) {
  const needed = p.sample_needed_per_variant === null ? '' : ` of about ${count(p.sample_needed_per_variant)}`;
  const left = p.estimated_seconds_left === null ? '' : `, with some ${duration(p.estimated_seconds_left)} to go`;
  return h('div', {}, meter('Progress', p.fraction), h('small', {}, `${count(p.sample_per_variant)}${needed} observations per variant${left}`));
}

/** @param {Analysis} analysis @param {(variant: string) => string} called */
export function analysisSections(analysis, called = (variant) => variant) {
  /** @type {Row[]} */
  const rows = allMetrics(analysis).flatMap(({ metric: key, control, treatments }) => treatments.map((treatment) => ({ key, control, treatment })));
  const reach = Math.min(2, Math.ceil(4 * Math.max(0.01, ...rows.flatMap((r) => r.treatment.relative_improvement_interval ?? []).map(Math.abs))) / 4);
  const mean = (/** @type {Row} */ { key }, /** @type {VariantResult} */ result) =>
    [metric(key).format(result.mean), h('small', {}, `${called(result.variant)}, n = ${count(result.sample_size)}`)];
  return [
    analysis.notes?.map((note) => notice('warn', note)),
    panel('Every metric', `Only ${metric(analysis.primary_metric).name} decides`,
      h('div.guardrails', {}, table(rows, (r) => `${r.key} ${r.treatment.variant}`, [
        { name: 'Metric', kind: 'wide', cell: (r) => h('b', {}, capital(metric(r.key).name)) },
        { name: 'Finding', cell: (r) => badge(finding(r)) },
        { name: 'Control', kind: 'figure', cell: (r) => mean(r, r.control) },
        { name: 'Treatment', kind: 'figure', cell: (r) => mean(r, r.treatment) },
        { name: 'Gain over the control (right is better)', kind: 'wide', cell: (r) => gain(r, reach) },
      ]))),
    panel('Who took part', badge(analysis.sample_ratio_mismatch ? { label: 'Sample-ratio mismatch', tone: 'bad' } : {}),
      table(analysis.traffic, (t) => t.variant, [
        { name: 'Variant', kind: 'wide', cell: (t) => swatch(called(t.variant), colourAt(analysis.traffic.indexOf(t))) },
        { name: 'Assignments', kind: 'figure', cell: (t) => count(t.assignments) },
        { name: 'Expected', kind: 'figure', cell: (t) => count(t.expected_assignments) },
        { name: 'Requests', kind: 'figure', cell: (t) => count(t.requests) },
        { name: 'Errors', kind: 'figure', cell: (t) => count(t.errors) },
        { name: 'With feedback', kind: 'figure', cell: (t) => percent(t.feedback_rate) },
      ])),
  ];
}
