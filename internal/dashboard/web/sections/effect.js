// An experiment's interval as it narrowed.
import { timeChart } from '../charts/time.js';
import { level, percent, signed } from '../core/format.js';
import { now } from '../core/live.js';
import { metric } from '../core/metrics.js';
import { colourAt } from '../ui/variants.js';
/** @import {Experiment, ExperimentAnalysis} from '../types.js' */

/** @param {Experiment} experiment @param {ExperimentAnalysis} analysis @param {'small' | 'large'} size */
export function effectChart(experiment, { history, treatments, control }, size) {
  const { name, format } = metric(experiment.primary_metric);
  const end = experiment.ended_at ? Date.parse(experiment.ended_at) : now();
  const relative = !!control.mean;
  const earlier = history.map((s) => ({ ...s, time: Date.parse(s.time) }))
    .filter((s) => s.time < end && (!relative || s.treatments.some((t) => t.relative_improvement_interval)));
  const snapshots = [...earlier, { time: end, treatments }];
  const series = treatments.map(({ variant }, i) => {
    const own = snapshots.map((s) => s.treatments.find((t) => t.variant === variant));
    return {
      name: variant, colour: colourAt(i + 1),
      values: own.map((t) => (relative ? t?.relative_improvement : t?.difference) ?? null),
      bands: own.map((t) => (relative ? t?.relative_improvement_interval : t?.difference_interval) ?? null),
    };
  });
  // The first intervals are vast. The axis suits the last, and they run off it.
  const last = series.flatMap((s) => s.bands.at(-1) ?? s.values.at(-1) ?? 0);
  const [low, high] = [Math.min(0, ...last), Math.max(0, ...last)];
  const room = 0.8 * (high - low) || 0.01;
  return timeChart({
    id: experiment.id, size, series, zero: 'no difference', format: signed(relative ? percent : format), domain: [low - room, high + room],
    title: `${relative ? 'Gain' : 'Difference'} in ${name}, ${level(experiment.confidence_level)} interval`,
    from: Math.min(snapshots[0].time, end - 1000), to: end, times: snapshots.map((s) => s.time),
  });
}
