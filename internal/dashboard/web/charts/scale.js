// Chooses axes that end and tick at round values.
import { clock, day } from '../core/format.js';

/** @typedef {{ticks: number[], at: (value: number) => number}} Scale `at` gives a percentage of the axis. */

/** @param {number} low @param {number} high @returns {Scale['at']} */
export const linear = (low, high) => (value) => Math.round((10_000 * (value - low)) / (high - low || 1)) / 100;

/**
 * @param {number} low @param {number} high @param {number} parts At most how many.
 * @param {boolean} widen Whether the axis goes on to the next tick.
 * @returns {Scale}
 */
export function valueScale(low, high, parts, widen) {
  const rough = (high - low) / parts;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.999) ?? 10);
  const end = widen ? Math.ceil(high / step - 1e-9) * step : high;
  const [first, last] = [Math.ceil(low / step - 1e-9), Math.floor(end / step + 1e-9)];
  return { ticks: Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step), at: linear(low, end) };
}

const [minute, hour, oneDay] = [60, 3600, 86_400];
const timeSteps = [1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
  hour, 3 * hour, 6 * hour, 12 * hour, oneDay, 2 * oneDay, 7 * oneDay, 14 * oneDay, 30 * oneDay].map((seconds) => seconds * 1000);

/** Ticks fall on round local times. @param {number} from @param {number} to */
export function timeScale(from, to) {
  const step = timeSteps.find((candidate) => (to - from) / candidate <= 4) ?? to - from;
  const zone = new Date(to).getTimezoneOffset() * 60_000;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) ticks.push(time);
  const label = (/** @type {number} */ time) =>
    (step >= 1000 * oneDay || (step >= 1000 * hour && new Date(time).getHours() === 0) ? day(time + 1000 * hour) : clock(time, step < 1000 * minute));
  return { ticks, at: linear(from, to), label };
}
