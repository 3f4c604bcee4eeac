// Every change is confirmed in a dialog, which live updates leave alone.
import { ApiError, call, withQuery } from '../core/api.js';
import { h, patch } from '../core/dom.js';
import { capital, sentence } from '../core/format.js';
import { refresh, status } from '../core/live.js';
import { notice } from './parts.js';
/** @import {Child} from '../core/dom.js' */

/**
 * @typedef {object} Action
 * @property {string} verb On its buttons.
 * @property {string} question
 * @property {string} effect What will happen.
 * @property {string} path
 * @property {string} [method] POST by default.
 * @property {(form: FormData) => object} [body]
 * @property {Child} [fields]
 * @property {string | false} [warning] What speaks against it.
 * @property {'primary' | 'danger'} [look]
 * @property {boolean} [needsReason]
 * @property {string[]} [roles] Those that may do it. Only admin by default.
 */

/** Returns nothing for a role that may not do it. @param {Action} action */
export function actionButton(action) {
  const allowed = (action.roles ?? ['admin']).includes(status()?.role ?? '');
  return allowed && h('button', { key: action.verb, class: action.look, 'aria-haspopup': 'dialog', onclick: () => confirm(action) }, action.verb);
}

/** @param {Action} action */
function confirm(action) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  const dismiss = () => dialog.close();
  let sending = false;

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    if (sending) return;
    const form = new FormData(event.target);
    sending = true;
    draw('');
    const answer = await call(action.method ?? 'POST', withQuery(action.path, { reason: String(form.get('reason')) }), action.body?.(form))
      .catch((/** @type {ApiError} */ error) => error);
    sending = false;
    refresh();
    if (!(answer instanceof ApiError)) return dismiss();
    draw(`${sentence(capital(answer.message))} ${answer.passing ? 'The change may or may not have been made.' : 'Nothing was changed.'}`);
  }

  /** @param {string} refusal */
  function draw(refusal) {
    patch(dialog, h('form', { onsubmit: submit },
      h('h2', { id: 'question' }, action.question),
      h('p', {}, action.effect),
      action.warning && notice('warn', action.warning),
      action.fields,
      h('label', {}, action.needsReason ? 'Reason' : 'Reason (optional)',
        h('input', { name: 'reason', maxlength: 500, autocomplete: 'off', required: action.needsReason })),
      h('div', { role: 'alert' }, refusal && notice('bad', refusal)),
      h('div.actions', {},
        h('button', { type: 'button', onclick: dismiss }, 'Cancel'),
        h('button.primary', { class: action.look, 'aria-disabled': String(sending) }, action.verb))));
  }

  draw('');
  dialog.setAttribute('aria-labelledby', 'question');
  dialog.onclose = () => dialog.remove();
  addEventListener('hashchange', dismiss, { once: true });
  dialog.showModal();
}
