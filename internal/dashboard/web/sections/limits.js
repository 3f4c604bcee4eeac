// How much of a proposal's veto window and budget is left.
import { h } from '../core/dom.js';
import { countdown, duration, usd } from '../core/format.js';
import { now } from '../core/live.js';
import { graceLeft } from '../findings/proposal.js';
import { meter } from '../ui/parts.js';
/** @import {Child} from '../core/dom.js' */
/** @import {Proposal} from '../types.js' */

/** @param {string} name @param {string} figure @param {string} rest @param {Child} bar */
export const gauge = (name, figure, rest, bar) => h('div.gauge', {}, h('small', {}, name), h('p', {}, h('b', {}, figure), ` ${rest}`), bar);

/** @param {string} from @param {string} to */
const remaining = (from, to) => (Date.parse(to) - now()) / (Date.parse(to) - Date.parse(from));

/** @param {Proposal} p */
export const limits = (p) => h('div.gauges', {},
  p.status === 'grace_period' && p.started_at && p.grace_ends_at
    && gauge('Veto window', countdown(graceLeft(p)), `of ${p.grace_period} left`, meter('Veto window left', remaining(p.started_at, p.grace_ends_at), 'warn')),
  !p.ended_at && p.activated_at && p.expires_at
    && gauge('Time limit', duration((Date.parse(p.expires_at) - now()) / 1000), 'left', meter('Time left', remaining(p.activated_at, p.expires_at))),
  gauge('Budget', usd(p.cost_usd), `of ${usd(p.max_cost_usd)} spent`, meter('Budget spent', p.cost_usd / p.max_cost_usd)));
