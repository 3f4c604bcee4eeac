// Lines, bands and stacked areas over time. Shapes are drawn in a square that
// stretches to fit, and text at percentages, so nothing has to be measured.
import { h } from '../core/dom.js';
import { swatch } from '../ui/variants.js';
import { cursorProps, pointed, readout } from './cursor.js';
import { timeScale, valueScale } from './scale.js';
/** @import {Format} from '../core/format.js' */
/** @import {Tone} from '../ui/parts.js' */

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {string} colour
 * @property {(number | null)[]} values One for each of the chart's times.
 * @property {(number[] | null)[]} [bands] Low and high.
 * @property {number[]} [counts] The observations behind each value.
 */

/** @typedef {{time: number, text: string, tone: Tone}} Mark */

/**
 * @typedef {object} Chart
 * @property {string} id Unique on its page.
 * @property {string} title
 * @property {number} from
 * @property {number} to
 * @property {number[]} times
 * @property {Series[]} series
 * @property {Format} format
 * @property {number[]} [domain] By default from 0 to the highest value.
 * @property {number} [stackedStep] Stacks the series, in columns this long.
 * @property {Mark[]} [marks]
 * @property {string} [zero] What the line at 0 means.
 * @property {'small' | 'large'} [size]
 */

/** @typedef {(value: number) => number} Place */

const leastForALine = 8;

/** @param {Chart} chart */
export function timeChart(chart) {
  const { title, series, size, times } = chart;
  const values = series.flatMap((s) => s.values).filter((value) => value !== null);
  return h('figure.chart', { key: chart.id, class: size },
    h('figcaption', {}, h('b', {}, title), h('span.legend', {}, series.map((s) => swatch(s.name, s.colour)))),
    values.length && times.length ? plot(chart, chart.domain ?? [0, Math.max(...values) || 0.01]) : h('div.plot.blank', {}, 'Nothing in this period'));
}

/** @param {Chart} chart @param {number[]} domain */
function plot(chart, [low, high]) {
  const across = timeScale(chart.from, chart.to);
  const up = valueScale(low, high, chart.size === 'small' ? 4 : 5, !chart.domain);
  const x = (/** @type {number} */ time) => Math.min(100, Math.max(0, across.at(time)));
  const y = (/** @type {number} */ value) => 100 - up.at(value);
  const rule = (/** @type {string} */ kind, /** @type {number} */ time) => h('line', { class: kind, x1: `${x(time)}%`, x2: `${x(time)}%`, y2: '100%' });
  const i = pointed(chart);
  return h('div.plot', cursorProps(chart),
    h('svg', { 'aria-hidden': 'true' },
      up.ticks.map((tick) => [
        h('line.grid', { class: tick === 0 && 'axis', x2: '100%', y1: `${y(tick)}%`, y2: `${y(tick)}%` }),
        h('text', { x: -8, y: `${y(tick)}%`, dy: 4, 'text-anchor': 'end' }, chart.format(tick)),
      ]),
      across.ticks.filter((tick) => x(tick) < 95).map((tick) =>
        h('text', { x: `${x(tick)}%`, y: '100%', dy: 18, 'text-anchor': 'middle' }, across.label(tick))),
      h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', width: '100%', height: '100%', overflow: chart.zero ? 'hidden' : 'visible' },
        chart.stackedStep ? columns(chart, chart.stackedStep, x, y) : chart.series.map((s) => curve(chart.times, s, x, y))),
      chart.zero && h('text', { x: '100%', y: `${y(0)}%`, dy: 14, 'text-anchor': 'end' }, chart.zero),
      chart.marks?.map(({ time, tone }) => h('g.mark', { class: tone }, rule('', time), h('circle', { cx: `${x(time)}%`, r: 4 }))),
      i >= 0 && rule('cursor', chart.times[i])),
    i >= 0 && readout(chart, i, x(chart.times[i])));
}

/** @param {Chart} chart @param {number} step @param {Place} x @param {Place} y */
function columns({ times, series }, step, x, y) {
  const heights = times.map(() => 0);
  const edge = () => times.flatMap((time, i) => [`${x(time - step / 2)},${y(heights[i])}`, `${x(time + step / 2)},${y(heights[i])}`]);
  // The control goes on top, so that a candidate's share can be read off the axis.
  return series.toReversed().map(({ colour, values }) => {
    const below = edge().reverse();
    values.forEach((value, i) => { heights[i] += value ?? 0; });
    return h('polygon.column', { fill: colour, points: [...edge(), ...below].join(' ') });
  });
}

/**
 * A gap stays a gap. A value that rests on little is a faint dot, since a line would lend its noise a shape.
 * @param {number[]} times @param {Series} series @param {Place} x @param {Place} y
 */
function curve(times, { colour, values, counts, bands = [] }, x, y) {
  const places = values.map((value, i) => (value === null ? '' : `${x(times[i])},${y(value)}h0`));
  const firm = places.map((place, i) => !!place && (!counts || counts[i] >= leastForALine));
  const dots = (/** @type {(i: number) => boolean} */ where) => places.map((place, i) => (place && where(i) ? `M${place}` : '')).join('');
  const edge = (/** @type {number} */ side) => bands.flatMap((band, i) => (band ? `${x(times[i])},${y(band[side])}` : []));
  return [
    h('polygon.band', { fill: colour, points: [...edge(0), ...edge(1).reverse()].join(' ') }),
    h('path.line', { stroke: colour, d: places.map((place, i) => (firm[i] ? (firm[i - 1] ? 'L' : 'M') + place : '')).join('') }),
    h('path.line.dots', { stroke: colour, d: dots((i) => firm[i] && !firm[i + 1]) }),
    h('path.line.faint', { stroke: colour, d: dots((i) => !firm[i]) }),
  ];
}
