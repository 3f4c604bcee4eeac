// One estimate with its interval, on a line that always shows 0.
import { h } from '../core/dom.js';
import { linear } from './scale.js';
/** @import {Format} from '../core/format.js' */
/** @import {Tone} from '../ui/parts.js' */

/**
 * @typedef {object} Interval
 * @property {number} value
 * @property {number | null} low Null is unbounded.
 * @property {number | null} high
 * @property {number[]} domain An end beyond it is drawn as an arrow.
 * @property {Tone} tone
 * @property {string} description
 * @property {Format} format
 * @property {number} [margin] What lies beyond it is shaded.
 */

/** @param {Interval} interval */
export function intervalPlot({ value, low, high, domain: [least, most], tone, description, format, margin }) {
  const scale = linear(least, most);
  const x = (/** @type {number} */ v) => `${scale(Math.min(most, Math.max(least, v)))}%`;
  const end = (/** @type {number | null} */ bound, /** @type {number} */ limit, /** @type {string} */ arrow) => {
    const inside = bound !== null && bound >= least && bound <= most;
    return h('svg', { x: x(inside ? bound : limit), y: 15 }, h('path.end', { d: inside ? 'M0,-5V5' : arrow }));
  };
  const label = (/** @type {number} */ v, /** @type {string} */ anchor, /** @type {string} */ text) =>
    h('text', { x: x(v), y: 43, 'text-anchor': anchor }, text);
  return h('svg.interval', { class: tone, role: 'img', 'aria-label': description },
    h('title', {}, description),
    h('rect.track', { width: '100%', height: 30, rx: 5 }),
    margin !== undefined && [
      h('rect.beyond', { x: x(margin), width: `${100 - scale(margin)}%`, height: 30 }),
      h('line.margin', { x1: x(margin), x2: x(margin), y2: 33 }),
      label(margin, 'start', `margin ${format(margin)}`),
    ],
    h('line.zero', { x1: x(0), x2: x(0), y2: 33 }),
    margin === undefined ? [label(least, 'start', format(least)), label(0, 'middle', '0'), label(most, 'end', format(most))] : label(0, 'end', '0\u00a0'),
    h('line.span', { x1: x(low ?? least), x2: x(high ?? most), y1: 15, y2: 15 }),
    end(low, least, 'M6,-5L0,0L6,5'),
    end(high, most, 'M-6,-5L0,0L-6,5'),
    h('circle', { cx: x(value), cy: 15, r: 5.5 }));
}
