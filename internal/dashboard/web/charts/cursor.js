// The moment that the reader points at, by pointer or keyboard, and its readout.
import { h } from '../core/dom.js';
import { count, moment, range } from '../core/format.js';
import { redraw } from '../core/redraw.js';
import { swatch } from '../ui/variants.js';
/** @import {Chart} from './time.js' */

/** It is kept as a time, so it stays put as points are added. @type {{chart: string, time: number} | null} */
let cursor = null;

/** @param {Chart} chart @param {number} time */
const nearest = ({ times }, time) => times.reduce((best, t, i) => (Math.abs(t - time) < Math.abs(times[best] - time) ? i : best), 0);

/** The index of the point under the cursor, or -1. @param {Chart} chart */
export const pointed = (chart) => (cursor?.chart === chart.id ? nearest(chart, cursor.time) : -1);

/** @param {Chart} chart @param {number} i */
function readings(chart, i) {
  return chart.series.map(({ name, colour, values, bands, counts }) => {
    const basis = bands?.[i] ? range(bands[i], chart.format) : counts?.[i] && `n = ${count(counts[i])}`;
    return { name, colour, text: chart.format(values[i]) + (basis ? ` (${basis})` : '') };
  });
}

/** @param {Chart} chart @param {number} i */
const eventsAt = (chart, i) => (chart.marks ?? []).filter((mark) => nearest(chart, mark.time) === i).map((mark) => mark.text).slice(0, 3);

/** Makes the plot a slider over time, which screen readers speak. @param {Chart} chart */
export function cursorProps(chart) {
  const last = chart.times.length - 1;
  const i = pointed(chart) < 0 ? last : pointed(chart);
  const point = (/** @type {number | null} */ time) => {
    cursor = time === null ? null : { chart: chart.id, time };
    redraw();
  };
  const follow = (/** @type {PointerEvent & {currentTarget: Element}} */ { clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    point(chart.from + ((clientX - left) / width) * (chart.to - chart.from));
  };
  return {
    tabindex: 0, role: 'slider', 'aria-label': chart.title, 'aria-valuemin': 0, 'aria-valuemax': last, 'aria-valuenow': i,
    'aria-valuetext': [moment(chart.times[i]), ...readings(chart, i).map((r) => `${r.name} ${r.text}`), ...eventsAt(chart, i)].join(', '),
    onpointermove: follow,
    onpointerdown: follow,
    onpointerleave: (/** @type {PointerEvent} */ event) => { if (event.pointerType === 'mouse') point(null); },
    onfocus: () => { if (pointed(chart) < 0) point(chart.times[last]); },
    onblur: () => point(null),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      const from = pointed(chart);
      const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
      if (event.key === 'Escape') point(null);
      if (to === undefined) return;
      event.preventDefault();
      point(chart.times[Math.min(last, Math.max(0, to))]);
    },
  };
}

/** @param {Chart} chart @param {number} i @param {number} x Where the point is, in percent. */
export const readout = (chart, i, x) => h('div.readout', { class: x > 50 ? 'left' : 'right' },
  h('small', {}, moment(chart.times[i])),
  readings(chart, i).map(({ name, colour, text }) => h('div', {}, swatch(name, colour), h('b', {}, text))),
  eventsAt(chart, i).map((text) => h('p', {}, text)));
