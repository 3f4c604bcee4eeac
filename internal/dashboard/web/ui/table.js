import { h } from '../core/dom.js';
/** @import {Child} from '../core/dom.js' */

/**
 * @template T
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: T) => Child} cell
 * @property {'figure' | 'wide'} [kind] On a phone, a wide cell takes a line of its own.
 */

/**
 * A table that becomes a list of cards on a phone.
 * @template T @param {T[]} rows @param {(row: T) => string} key @param {(Column<T> | false)[]} columns
 */
export function table(rows, key, columns) {
  const shown = columns.filter((column) => !!column);
  return h('table', {},
    h('thead', {}, h('tr', {}, shown.map(({ name, kind }) => h('th', { key: name, scope: 'col', class: kind }, name)))),
    h('tbody', {}, rows.map((row) => h('tr', { key: key(row) },
      shown.map(({ name, kind, cell }) => h('td', { key: name, class: kind, 'data-name': name }, cell(row)))))));
}
