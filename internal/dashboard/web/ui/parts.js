// The small pieces that pages are made of.
import { ApiError } from '../core/api.js';
import { h } from '../core/dom.js';
import { capital, duration, json, moment, nameMark, sentence } from '../core/format.js';
import { now } from '../core/live.js';
/** @import {Child} from '../core/dom.js' */

/** @typedef {'good' | 'bad' | 'warn' | 'busy' | 'plain'} Tone */

/**
 * What the evidence says about one thing.
 * @typedef {object} Finding
 * @property {string} text One plain sentence.
 * @property {string} [label] A word or two for its state.
 * @property {Tone} [tone]
 */

/** @param {{label?: string, tone?: Tone}} state */
export const badge = ({ label, tone = 'plain' }) => label && h('span.badge', { class: tone }, label);

/** Sets a sentence with its names standing out. @param {string} text */
export const phrase = (text) => text.split(nameMark).map((part, i) => (i % 2 ? h('span.name', {}, part) : part));

/**
 * The head of a page.
 * @param {Finding} finding @param {Child} [detail]
 * @param {{trail?: Child[], actions?: Child}} [around] The way to this page, and what can be done on it.
 */
export function lead(finding, detail, { trail, actions } = {}) {
  return h('header.lead', {},
    trail && h('p.trail', {}, trail.map((step) => step && h('span', {}, step)), badge(finding)),
    h('h1', {}, phrase(finding.text)),
    detail && h('p.detail', {}, detail),
    h('div.actions', {}, actions));
}

/** @param {string} title @param {Child} aside Beside the title. @param {...Child} content */
export const panel = (title, aside, ...content) =>
  h('section.panel', { 'aria-label': title }, h('header', {}, h('h2', {}, title), aside && h('div.aside', {}, aside)), content);

/** @param {Tone} tone @param {string} text */
export const notice = (tone, text) => h('p.notice', { class: tone }, phrase(text));

/** @param {Child} text @param {string} [command] What would fill the page. */
export const empty = (text, command) => h('div.empty', {}, h('p', {}, text), command && h('pre', {}, command));

export const loading = () => h('div.loading', { role: 'status', 'aria-label': 'Loading' }, h('div', {}), h('div', {}), h('div', {}));

/** @param {ApiError} error */
export function failure(error) {
  const text = error.status === 0 ? error.message : sentence(capital(error.message));
  return lead({ text }, error.passing ? 'This page keeps trying, and comes back by itself.' : h('a', { href: '#/' }, 'See all splits'));
}

/** Shows a failed call in place of one part, so that the rest of the page stays. @param {() => Child} part */
export function guarded(part) {
  try {
    return part();
  } catch (thrown) {
    if (!(thrown instanceof ApiError) || thrown.status === 401) throw thrown;
    return notice('bad', sentence(capital(thrown.message)));
  }
}

/** @param {string} time */
export const ago = (time) =>
  h('time', { datetime: time, title: moment(Date.parse(time)) }, `${duration((now() - Date.parse(time)) / 1000)} ago`);

/** Names and values; one without a value is left out. @param {Record<string, Child>} values */
export const facts = (values) => h('dl.facts', {}, Object.entries(values).map(([name, value]) =>
  value && h('div', {}, h('dt', {}, name), h('dd', {}, value))));

/** @param {unknown} value A user's JSON or text. */
export const code = (value) => h('pre', { tabindex: 0 }, json(value));

/** @param {string} summary @param {...Child} content */
export const fold = (summary, ...content) => h('details', {}, h('summary', {}, summary), content);

/** @param {string} name @param {number} fraction @param {Tone} tone */
export function meter(name, fraction, tone = 'busy') {
  const filled = Math.min(100, Math.max(0, 100 * fraction || 0));
  return h('div.meter', { class: tone, role: 'meter', 'aria-label': name, 'aria-valuenow': Math.round(filled) },
    h('div', { style: { width: `${filled}%` } }));
}
