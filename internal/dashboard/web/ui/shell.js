// What surrounds every page.
import { setToken, token } from '../core/api.js';
import { h } from '../core/dom.js';
import { capital, clock, sentence } from '../core/format.js';
import { forget, isPaused, status, togglePause, trouble } from '../core/live.js';
import { route } from '../core/route.js';
import { notice } from './parts.js';
import { otherTheme, toggleTheme } from './theme.js';
/** @import {Child} from '../core/dom.js' */

const sections = ['splits', 'experiments', 'comparisons', 'proposals', 'predictions', 'evidence'];

export const brand = () => h('a.brand', { href: '#/' }, h('img', { src: 'icon.svg', alt: '' }), 'Turnout');

/** @param {Child} page */
export function shell(page) {
  const current = route().section || 'splits';
  const gateway = status();
  const failing = trouble();
  const [state, tone] = isPaused() ? ['Paused', 'plain'] : failing ? ['Retrying', 'bad'] : ['Live', 'good'];
  document.title = `${route().id ?? capital(current)} · Turnout`;
  return [
    h('button.skip', { onclick: () => document.querySelector('main')?.focus() }, 'Skip to the content'),
    h('header.top', {}, brand(),
      h('nav', { 'aria-label': 'Sections' }, sections.map((section, i) =>
        h('a', { href: i ? `#/${section}` : '#/', 'aria-current': section === current && 'page' }, capital(section)))),
      h('div.tools', {},
        h('button.quiet.pulse', { class: tone, onclick: togglePause, title: isPaused() ? 'Resume updates' : 'Pause updates' }, state),
        h('button.quiet', { onclick: toggleTheme, 'aria-label': `Use the ${otherTheme()} theme` }, capital(otherTheme())),
        token() && h('button.quiet', { onclick: () => { setToken(''); forget(); } }, 'Sign out'))),
    h('main', { tabindex: -1 },
      h('div.outage', { role: 'alert' }, gateway && failing?.error && notice('bad',
        `${sentence(capital(failing.error.message))} ${failing.at ? `What you see is from ${clock(failing.at)}.` : 'Some figures are missing.'}`)),
      page),
    gateway && h('footer', {}, `Turnout ${gateway.version} · ${gateway.store.kind} store · your role is ${gateway.role} · `,
      h('a', { href: 'api/v1/openapi.json' }, 'API')),
  ];
}
