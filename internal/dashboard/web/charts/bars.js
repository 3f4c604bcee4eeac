import { h } from '../core/dom.js';
/** @import {Format} from '../core/format.js' */

/**
 * A few figures side by side, each from 0.
 * @param {string} title @param {Format} format
 * @param {{name: string, colour: string, value: number | null}[]} items
 */
export function bars(title, format, items) {
  const most = Math.max(...items.map((item) => item.value ?? 0)) || 1;
  return h('figure.bars', {}, h('figcaption', {}, h('b', {}, title)), items.map(({ name, colour, value }) => [
    h('span', {}, name),
    h('div', {}, h('div', { style: { width: `${(100 * Math.max(0, value ?? 0)) / most}%`, background: colour } })),
    h('b', {}, format(value)),
  ]));
}
