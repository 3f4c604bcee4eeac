import { setToken, token } from '../core/api.js';
import { h, patch } from '../core/dom.js';
import { forget } from '../core/live.js';
import { notice } from './parts.js';
import { brand } from './shell.js';

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
function submit(event) {
  event.preventDefault();
  setToken(String(new FormData(event.target).get('token')).trim());
  forget();
}

const form = () => h('main.gate', { key: 'gate' }, h('form.panel', { onsubmit: submit },
  brand(),
  h('h1', {}, 'This gateway asks for a token.'),
  h('p.muted', {}, 'Use one of ', h('code', {}, 'admin.tokens'), ' in its file. It is kept until you close this tab.'),
  h('label', {}, 'Token', h('input', { name: 'token', type: 'password', required: true, autocomplete: 'current-password' })),
  h('div', { role: 'alert' }, token() && notice('bad', 'The gateway does not know that token.')),
  h('button.primary', {}, 'Sign in')));

/** @param {HTMLElement} app */
export function showSignIn(app) {
  const arriving = !app.querySelector('.gate');
  patch(app, form());
  if (arriving) app.querySelector('input')?.focus();
}
