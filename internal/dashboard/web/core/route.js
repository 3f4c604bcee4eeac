// The address is #/section/id?query, so every view can be linked to.
import { withQuery } from './api.js';
import { redraw } from './redraw.js';

/** `id` is left encoded, ready for a path of the API. */
export function route() {
  const [path, ...query] = location.hash.replace(/^#\/?/, '').split('?');
  const [section, id] = path.split('/');
  return { path: `/${path}`, section, id, query: Object.fromEntries(new URLSearchParams(query.join('?'))) };
}

/** @param {string} section @param {string} id */
export const link = (section, id) => `#/${section}/${encodeURIComponent(id)}`;

/** Changes the query of this page, without a step in the history. @param {Record<string, string>} changes */
export function setQuery(changes) {
  const { path, query } = route();
  history.replaceState(null, '', withQuery(`#${path}`, { ...query, cursor: '', ...changes }));
  redraw();
}
