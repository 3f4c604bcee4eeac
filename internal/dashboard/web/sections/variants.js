// A split's variants: how each is doing, and what each does.
import { h } from '../core/dom.js';
import { count, ms, number, percent, usd } from '../core/format.js';
import { want } from '../core/live.js';
import { weightAction } from '../ui/actions.js';
import { code, fold, notice, panel } from '../ui/parts.js';
import { table } from '../ui/table.js';
import { colourOf, swatch } from '../ui/variants.js';
/** @import {Format} from '../core/format.js' */
/** @import {Column} from '../ui/table.js' */
/** @import {Metrics, ShadowReport, Shadows, Split, Totals, Variant} from '../types.js' */

/**
 * Columns for those figures that any row has.
 * @template T @param {T[]} rows @param {(row: T) => Metrics | undefined} metricsOf @returns {Column<T>[]}
 */
function figures(rows, metricsOf) {
  /** @type {[string, Format, (m: Metrics) => number | null][]} */
  const all = [
    ['Requests', count, (m) => m.requests],
    ['Errors', percent, (m) => (m.success_rate === null ? null : 1 - m.success_rate)],
    ['Latency p50', ms, (m) => m.latency_ms.p50],
    ['Latency p95', ms, (m) => m.latency_ms.p95],
    ['Cost per 1,000', usd, (m) => (m.cost_usd_mean === null ? null : 1000 * m.cost_usd_mean)],
    ['Reward', number, (m) => m.reward_mean],
    ['Accuracy', percent, (m) => m.accuracy],
  ];
  return all.flatMap(([name, format, read]) => {
    const value = (/** @type {T} */ row) => { const m = metricsOf(row); return m ? read(m) : null; };
    return rows.some((row) => value(row) !== null) ? { name, kind: 'figure', cell: (/** @type {T} */ row) => format(value(row)) } : [];
  });
}

/** @param {Variant} v */
const traits = (v) => [v.control && 'control', !v.enabled && 'disabled', v.model ?? v.backend].filter(Boolean).join(' · ');

/** @param {Split} split */
export function variantsSection(split) {
  /** @type {Totals | undefined} */
  const totals = want(`splits/${split.id}/metrics`);
  const live = split.variants.filter((v) => !v.shadow);
  const definitions = split.variants.map(({ totals: _, share, control, enabled, ...definition }) => definition);
  return panel('Variants', 'Totals of each variant as it is now defined',
    table(live, (v) => v.name, [
      { name: 'Variant', kind: 'wide', cell: (v) => [h('b', {}, swatch(v.name, colourOf(split, v.name))), h('small', {}, traits(v))] },
      { name: 'Share now', kind: 'figure', cell: (v) => percent(v.share) },
      ...figures(live, (v) => totals?.variants[v.name]),
      live.some((v) => weightAction(split, v)) && { name: 'Change', kind: 'figure', cell: (v) => weightAction(split, v) },
    ]),
    fold('What each variant does', code({ match: split.match, rules: split.rules, variants: definitions })));
}

/** @param {Split} split */
export function shadowsSection(split) {
  /** @type {Shadows | undefined} */
  const shadows = want(`splits/${split.id}/shadows`);
  return shadows && panel('Shadows', 'They get copies, and no client sees their answers',
    shadows.paused && notice('warn', shadows.paused),
    table(shadows.items, (s) => s.variant, [
      { name: 'Shadow', kind: 'wide', cell: (s) => [h('b', {}, swatch(s.variant, colourOf(split, s.variant))), s.judged && h('small', {}, s.judged.summary)] },
      { name: 'Copied', kind: 'figure', cell: (s) => percent(s.share) },
      ...figures(shadows.items, (/** @type {ShadowReport} */ s) => s),
      { name: 'Agrees with live', kind: 'figure', cell: (s) => percent(s.agreement) },
    ]));
}
