import { h } from '../core/dom.js';
import { ago, badge, phrase } from './parts.js';
/** @import {Child} from '../core/dom.js' */
/** @import {Finding} from './parts.js' */

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {Finding} finding
 * @property {(string | null | undefined | false)[]} about
 * @property {string} time
 * @property {string} [href]
 * @property {Child} [more]
 */

/** A list of things that each have a sentence. @param {Entry[]} items */
export const entries = (items) => h('ul.entries', {}, items.map(({ id, finding, about, time, href, more }) => h('li', { key: id },
  h('div', {}, badge(finding)),
  h('div', {},
    href ? h('a', { href }, phrase(finding.text)) : h('p', {}, phrase(finding.text)),
    h('small', {}, about.filter(Boolean).map((part) => `${part} · `), ago(time)),
    more))));
