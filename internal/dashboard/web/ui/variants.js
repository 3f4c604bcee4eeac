// A variant has one colour wherever it is drawn. The control is grey.
import { h } from '../core/dom.js';
import { percent } from '../core/format.js';
/** @import {Split} from '../types.js' */

const colours = 6;

/** @param {number} place 0 for the control, then the others in order. */
export const colourAt = (place) => `var(--series-${place > 0 ? ((place - 1) % colours) + 1 : 0})`;

/** @param {Split} split */
export const controlOf = (split) => split.variants.find((v) => v.control) ?? split.variants[0];

/** @param {Split} split @param {string[]} others Names that the split no longer has, or has only for a proposal. */
export function palette(split, others = []) {
  const names = new Set([controlOf(split).name, ...split.variants.map((v) => v.name), ...others]);
  return [...names].map((name, place) => ({ name, colour: colourAt(place) }));
}

/** @param {Split} split @param {string} name */
export const colourOf = (split, name) => colourAt(palette(split, [name]).findIndex((v) => v.name === name));

/** @param {string} name @param {string} colour */
export const swatch = (name, colour) => h('span.swatch', { style: { '--colour': colour } }, name);

/** How new traffic is divided now. @param {Split} split */
export function shareBar(split) {
  if (split.proposal && split.variants[0].share !== 1) return h('span.muted', {}, 'Shared by a proposal');
  const live = split.variants.filter((v) => v.share);
  if (!live.length) return h('span.muted', {}, split.status === 'running' ? 'Decided for each request' : 'No traffic');
  return [
    h('div.shares', {}, live.map((v) => h('div', { style: { 'flex-grow': v.share ?? 0, background: colourOf(split, v.name) } }))),
    h('small', {}, live.map((v) => `${v.name} ${percent(v.share)}`).join(' · ')),
  ];
}
