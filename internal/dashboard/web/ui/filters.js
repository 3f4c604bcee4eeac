// Controls that narrow a list. Their state is the query of the address.
import { withQuery } from '../core/api.js';
import { h } from '../core/dom.js';
import { words } from '../core/format.js';
import { need } from '../core/live.js';
import { route, setQuery } from '../core/route.js';
import { empty, guarded } from './parts.js';
/** @import {Child} from '../core/dom.js' */
/** @import {Page} from '../types.js' */

let typing = 0;
addEventListener('hashchange', () => clearTimeout(typing));

/** @param {string} label */
export const searchBox = (label) => h('input', {
  type: 'search', 'aria-label': label, placeholder: 'Search', maxlength: 200, value: route().query.search ?? '',
  oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => setQuery({ search: target.value.trim() }), 150);
  },
});

/**
 * @param {string} name The parameter. @param {string} label
 * @param {[value: string, text: string][]} options @param {Record<string, string>} [resets] Parameters that depend on it.
 */
export const choice = (name, label, options, resets, value = route().query[name] ?? '') => h('select', {
  'aria-label': label, value,
  onchange: (/** @type {{target: HTMLSelectElement}} */ { target }) => setQuery({ ...resets, [name]: target.value }),
}, options.map(([option, text]) => h('option', { key: option, value: option }, text)));

/** @param {string} name @param {string[]} values */
export const filter = (name, values) =>
  choice(name, name, [['', `Any ${name}`], ...values.map((value) => /** @type {[string, string]} */ ([value, words(value)]))]);

/**
 * One page of a list of the API, narrowed by the address, with buttons to the others.
 * @template T @param {string} path @param {string[]} parameters Those that the list takes, beside search.
 * @param {(items: T[]) => Child} show @param {Child} whenEmpty @param {() => boolean} [hold]
 */
export function pagedList(path, parameters, show, whenEmpty, hold) {
  const { query } = route();
  const narrowing = Object.fromEntries(['search', 'cursor', ...parameters].map((name) => [name, query[name]]));
  return guarded(() => {
    /** @type {Page<T>} */
    const { items, next_cursor: next } = need(withQuery(path, narrowing), hold);
    const turn = (/** @type {string} */ cursor) => () => { setQuery({ cursor }); scrollTo(0, 0); };
    const none = Object.values(narrowing).some(Boolean) ? empty('Nothing matches this search.') : whenEmpty;
    return [items.length ? show(items) : none, h('div.actions.pager', {},
      query.cursor && h('button', { onclick: turn('') }, 'First page'),
      next && h('button', { onclick: turn(next) }, 'Next page'))];
  });
}
