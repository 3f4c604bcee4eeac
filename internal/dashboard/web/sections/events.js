import { h } from '../core/dom.js';
import { sentence } from '../core/format.js';
import { ago, fold, panel } from '../ui/parts.js';
/** @import {Event} from '../types.js' */
/** @import {Tone} from '../ui/parts.js' */

const shownAtFirst = 8;

/** @param {Event} event @returns {Tone} */
export function eventTone({ kind }) {
  if (/rolled_back|failed/.test(kind)) return 'bad';
  if (/promoted|settled|experiment_concluded|rolled_out|adopted/.test(kind)) return 'good';
  return /stopped|paused|held|vetoed|reverted|cancelled/.test(kind) ? 'warn' : 'plain';
}

/** @param {Event[]} events */
const timeline = (events) => h('ol.events', {}, events.map((event) => h('li', { key: event.id, class: eventTone(event) },
  h('div', {}, h('p', {}, event.message), event.reason && h('p.muted', {}, sentence(`Why: ${event.reason}`))),
  h('small', {}, `${event.actor} · `, ago(event.time)))));

/** @param {Event[]} events */
export const eventsSection = (events) => panel('Events', null,
  timeline(events.slice(0, shownAtFirst)),
  events.length > shownAtFirst && fold('Earlier events', timeline(events.slice(shownAtFirst))));
