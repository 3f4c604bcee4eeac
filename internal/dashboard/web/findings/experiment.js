// A winner is named only when the analysis names one, and a difference only when its interval excludes 0.
import { listed, named, percent, plural } from '../core/format.js';
import { metric } from '../core/metrics.js';
/** @import {Analysis, Experiment, MetricResult} from '../types.js' */
/** @import {Finding} from '../ui/parts.js' */

/** @param {Analysis} analysis @returns {MetricResult[]} The primary metric first. */
export const allMetrics = ({ primary_metric: primary, control, treatments, other_metrics: others }) =>
  [{ metric: primary, control, treatments }, ...(others ?? [])];

/** Where a treatment provably differs from the control. @param {Analysis} analysis @param {string} variant */
function differences(analysis, variant) {
  return allMetrics(analysis).flatMap(({ metric: key, treatments }) => {
    const result = treatments?.find((t) => t.variant === variant);
    if (!result?.significant || !result.difference) return [];
    const { name, lowerIsBetter = false } = metric(key);
    const size = result.relative_improvement == null ? '' : `${percent(Math.abs(result.relative_improvement))} `;
    return [{ key, better: result.difference < 0 === lowerIsBetter, text: `${size}${result.difference < 0 ? 'lower' : 'higher'} ${name}` }];
  });
}

/** What the winner is provably worse at. @param {Analysis | undefined} analysis */
export const drawbacks = (analysis) => (analysis?.winner ? differences(analysis, analysis.winner).filter((d) => !d.better).map((d) => d.text) : []);

/** @param {Analysis} analysis @param {(variant: string) => string} [called] @returns {Finding} */
export function analysisFinding(analysis, ended = false, called = named) {
  const { winner, control, treatments, primary_metric: primary } = analysis;
  const on = `on ${metric(primary).name}`;
  const beat = ended ? 'beat' : 'beats';
  if (winner === control.variant) {
    return { label: 'Control won', tone: 'plain', text: `${called(winner)} ${beat} ${listed(treatments.map((t) => called(t.variant)))} ${on}.` };
  }
  if (winner) {
    const gains = differences(analysis, winner).filter((d) => d.better && (d.key === primary || d.key !== 'tokens'));
    const losses = drawbacks(analysis);
    const how = gains[0]?.key === primary ? `with ${listed(gains.map((d) => d.text))}` : on;
    return {
      label: losses.length ? 'Trade-off' : 'Winner', tone: losses.length ? 'warn' : 'good',
      text: `${called(winner)} ${beat} ${called(control.variant)} ${how}${losses.length ? `, but has ${listed(losses)}` : ''}.`,
    };
  }
  if (analysis.sample_ratio_mismatch) {
    return { label: 'Mismatch', tone: 'bad', text: 'No winner can be named, because the variants did not get the traffic that they were assigned.' };
  }
  const sample = `${plural(analysis.progress.sample_per_variant, 'observation')} of each variant`;
  if (ended) return { label: 'No winner', tone: 'plain', text: `No variant proved best ${on} after ${sample}.` };
  if (!analysis.leader) return { label: 'Measuring', tone: 'busy', text: `There is nothing to compare ${on} yet.` };
  return { label: 'Measuring', tone: 'busy', text: `It is too early to call: ${called(analysis.leader)} leads ${on} after ${sample}.` };
}

/** @param {Experiment} experiment @returns {Finding} */
export function experimentFinding({ name, status, result, rolled_out_at: rolledOut }) {
  if (status === 'draft') return { label: 'Draft', text: `${name} has not started.` };
  if (status === 'cancelled') return { label: 'Cancelled', text: `${name} was cancelled, and gives no verdict.` };
  if (!result) return { label: 'Unknown', tone: 'warn', text: `The result of ${name} cannot be read while the store is away.` };
  const finding = analysisFinding(result, status === 'completed');
  return rolledOut ? { ...finding, label: 'Rolled out' } : finding;
}
