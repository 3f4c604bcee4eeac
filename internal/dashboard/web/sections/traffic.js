// A split's traffic over time.
import { timeChart } from '../charts/time.js';
import { h } from '../core/dom.js';
import { ms, number, percent, usd } from '../core/format.js';
import { now, want } from '../core/live.js';
import { route } from '../core/route.js';
import { choice } from '../ui/filters.js';
import { panel } from '../ui/parts.js';
import { palette } from '../ui/variants.js';
import { eventTone } from './events.js';
/** @import {Chart} from '../charts/time.js' */
/** @import {Event, Split, SplitTraffic, VariantTraffic} from '../types.js' */

/** @typedef {(traffic: VariantTraffic) => number | null} Read */

/** @type {[string, string][]} */
const periods = [['15m', 'Last 15 minutes'], ['3h', 'Last 3 hours'], ['2d', 'Last 2 days'], ['7d', 'Last 7 days'], ['90d', 'Last 90 days']];

/** The period that best shows what has happened since a time. @param {string} time */
export function periodSince(time) {
  const hours = (now() - Date.parse(time)) / 3_600_000;
  if (hours < 0.25) return '15m';
  return hours < 3 ? '3h' : hours < 48 ? '2d' : '7d';
}

/**
 * Returns a maker of charts, or nothing until the traffic has come.
 * @param {Split} split @param {string} period @param {Event[]} events
 */
function charter(split, period, events) {
  /** @type {SplitTraffic | undefined} */
  const traffic = want(`splits/${split.id}/traffic?period=${period}`);
  if (!traffic) return undefined;
  const step = traffic.step_seconds * 1000;
  const created = Date.parse(split.created_at);
  // A step that has only just begun holds the fastest answers, or none, and would mislead.
  const points = traffic.points.filter(({ time }) => Date.parse(time) + step > created && Date.parse(time) < now() - 3000);
  const starts = points.map((point) => Date.parse(point.time));
  const [from, to] = [Math.max(starts[0], created), Math.min(now(), starts[starts.length - 1] + step)];
  const variants = palette(split, points.flatMap((point) => Object.keys(point.variants)).sort())
    .filter(({ name }) => points.some((point) => Object.hasOwn(point.variants, name)));
  const marks = events.map((e) => ({ time: Date.parse(e.time), text: e.message, tone: eventTone(e) })).filter(({ time }) => time > from + 1000 && time <= to);
  /** @param {string} name @param {Read} read */
  const column = (name, read) => points.map((point) => (Object.hasOwn(point.variants, name) ? read(point.variants[name]) : null));
  /** @param {string} title @param {Chart['format']} format @param {Read} read @param {Read} basis @param {Partial<Chart>} more */
  const chart = (title, format, read, basis = (v) => v.requests, more = {}) => timeChart({
    id: `${split.id} ${title}`, title, format, from, to, marks, times: starts.map((start) => start + step / 2), ...more,
    series: variants.map((v) => ({ ...v, values: column(v.name, read), counts: column(v.name, basis).map(Number) })),
  });
  const shares = (/** @type {Chart['size']} */ size) => chart('Share of traffic', percent, (v) => v.share, undefined, { stackedStep: step, domain: [0, 1], size });
  const has = (/** @type {Read} */ read) => variants.some(({ name }) => column(name, read).some((value) => value !== null));
  return { chart, shares, has };
}

/** @param {Split} split @param {string} period */
export const smallShareChart = (split, period) => charter(split, period, [])?.shares('small');

/** @param {Split} split @param {Event[]} events */
export function trafficSection(split, events) {
  const period = periods.find(([value]) => value === route().query.period)?.[0] ?? periodSince(split.created_at);
  const { chart, shares, has } = charter(split, period, events) ?? {};
  const cost = (/** @type {VariantTraffic} */ v) => (v.cost_usd === null ? null : (1000 * v.cost_usd) / v.requests);
  return panel('Over time', ['Dashed lines are events. Faint dots rest on few requests.', choice('period', 'Period', periods, {}, period)],
    h('div.charts', {}, chart && shares && has && [
      shares(split.bandit_status && 'large'),
      has((v) => v.reward_mean) && chart('Mean reward', number, (v) => v.reward_mean, (v) => v.rewards),
      chart('Error rate', percent, (v) => v.error_rate),
      chart('Latency, p95', ms, (v) => v.latency_ms.p95),
      has(cost) && chart('Cost per 1,000 requests', usd, cost),
      has((v) => v.accuracy) && chart('Accuracy', percent, (v) => v.accuracy, (v) => v.labels, { domain: [0, 1] }),
    ]));
}
