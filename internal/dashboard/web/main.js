// Draws the page that the address names, again whenever anything changes.
import { ApiError } from './core/api.js';
import { h, patch } from './core/dom.js';
import { lazy } from './core/lazy.js';
import { need, Pending, startPolling, track } from './core/live.js';
import { onRedraw, redraw } from './core/redraw.js';
import { route } from './core/route.js';
import { overview } from './pages/overview.js';
import { failure, lead, loading } from './ui/parts.js';
import { shell } from './ui/shell.js';
import { showSignIn } from './ui/signin.js';
/** @import {Child} from './core/dom.js' */

/** @typedef {{list?: () => Child, one?: (id: string) => Child}} Pages */

/** @type {Map<string, () => Pages | ApiError | undefined>} */
const sections = new Map(Object.entries({
  splits: lazy(() => import('./pages/split.js')),
  experiments: lazy(() => import('./pages/experiments.js')),
  comparisons: lazy(() => import('./pages/comparisons.js')),
  proposals: lazy(() => import('./pages/proposals.js')),
  predictions: lazy(() => import('./pages/predictions.js')),
  evidence: lazy(() => import('./pages/evidence.js')),
}));

function page() {
  const { section, id } = route();
  if (!section) return overview();
  const load = sections.get(section);
  const pages = load ? load() : {};
  if (!pages) throw new Pending();
  if (pages instanceof ApiError) throw pages;
  return (id ? pages.one?.(id) : pages.list?.()) ?? lead({ text: 'There is no such page.' }, h('a', { href: '#/' }, 'See all splits'));
}

const app = /** @type {HTMLElement} */ (document.getElementById('app'));
let shown = '';

function draw() {
  const { path } = route();
  /** @type {Child} */
  let content;
  try {
    content = track(() => [page(), void need('status')]);
    shown = path;
  } catch (thrown) {
    if (thrown instanceof ApiError && thrown.status === 401) {
      shown = path;
      return showSignIn(app);
    }
    if (thrown instanceof Pending && shown === path) return; // what is there stays while a search or a sign-in is under way
    if (!(thrown instanceof Pending || thrown instanceof ApiError)) throw thrown;
    content = thrown instanceof ApiError ? failure(thrown) : loading();
    shown = '';
  }
  patch(app, shell(h('div.page', { key: path }, content)));
}

let visited = route().path;
addEventListener('hashchange', () => {
  draw();
  if (route().path === visited) return;
  visited = route().path;
  scrollTo(0, 0);
  document.querySelector('main')?.focus({ preventScroll: true });
});

onRedraw(draw);
draw();
startPolling();
setInterval(redraw, 1000); // for countdowns and ages
