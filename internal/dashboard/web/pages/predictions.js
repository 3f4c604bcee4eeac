import { h } from '../core/dom.js';
import { count, json, moment, ms, named, number, percent, plural, usd } from '../core/format.js';
import { need, needAll, status } from '../core/live.js';
import { link, route } from '../core/route.js';
import { choice, filter, pagedList, searchBox } from '../ui/filters.js';
import { badge, code, empty, facts, lead, notice, panel } from '../ui/parts.js';
import { table } from '../ui/table.js';
import { colourOf, swatch } from '../ui/variants.js';
/** @import {Prediction, Split} from '../types.js' */
/** @import {Finding} from '../ui/parts.js' */

/** @param {Prediction} p @returns {Finding} */
function finding(p) {
  if (p.outcome === 'cancelled') return { label: 'Cancelled', text: `The client left after ${ms(p.latency_ms)}, before ${named(p.variant)} had finished.` };
  if (p.outcome === 'error') {
    const rescue = p.served_by && p.served_by !== p.variant ? `, and ${named(p.served_by)} answered in its place` : '';
    return { label: 'Error', tone: 'bad', text: `${named(p.variant)} failed this request${p.error ? ` (${p.error})` : ''}${rescue}.` };
  }
  const reward = p.reward === null ? '' : `, and got a reward of ${number(p.reward)}${p.judged ? ' from the judge' : ''}`;
  return { label: 'Success', tone: 'good', text: `${named(p.variant)} answered in ${ms(p.latency_ms)}${reward}.` };
}

/** Rows hold still while someone reads them. */
const beingRead = () => !!document.querySelector('.feed:hover, .feed:focus-within');

/** @param {Split} split @param {Prediction[]} rows */
const feed = (split, rows) => h('div.feed', {}, table(rows, (p) => p.id, [
  { name: 'Time', kind: 'wide', cell: (p) => h('a', { href: link('predictions', p.id) }, moment(Date.parse(p.time))) },
  { name: 'Variant', cell: (p) => swatch(p.variant, colourOf(split, p.variant)) },
  { name: 'Outcome', cell: (p) => [badge(finding(p)), p.error && h('small', {}, p.error)] },
  { name: 'Entity', cell: (p) => p.entity ?? '–' },
  { name: 'Why', cell: (p) => p.reason },
  !!split.prediction && { name: 'Answer', cell: (p) => (p.prediction === null ? '–' : json(p.prediction)) },
  { name: 'Latency', kind: 'figure', cell: (p) => ms(p.latency_ms) },
  { name: 'Cost', kind: 'figure', cell: (p) => usd(p.cost_usd) },
  { name: 'Reward', kind: 'figure', cell: (p) => number(p.reward) },
]));

export function list() {
  /** @type {Split[]} */
  const splits = needAll('splits', { sort: 'name' }, () => !!document.querySelector('.feed'));
  if (!splits.length) return [lead({ text: 'There are no predictions, since there is no split yet.' }), empty('Every request that a split takes is listed here.')];
  /** @type {Split} */
  const split = need(`splits/${encodeURIComponent(route().query.split ?? splits[0].name)}`);
  const { totals } = split;
  const text = totals?.requests
    ? `${named(split.name)} has taken ${plural(totals.requests, 'request')}, and ${totals.errors ? count(totals.errors) : 'none'} failed.`
    : `${named(split.name)} has ${totals ? 'taken no request yet' : 'no figures while the store is away'}.`;
  return [
    lead({ text }, 'Search by id, entity, answer, reason or error. The list holds still while you point at it.'),
    panel('Predictions', [
      choice('split', 'Split', splits.map((s) => [s.name, s.name]), { variant: '' }, split.name),
      searchBox('Search predictions'),
      choice('variant', 'variant', [['', 'Any variant'], ...split.variants.map((v) => /** @type {[string, string]} */ ([v.name, v.name]))]),
      filter('outcome', ['success', 'error', 'cancelled']),
      choice('sort', 'Order', [['', 'Newest first'], ['time', 'Oldest first'], ['-latency', 'Slowest first']]),
    ], pagedList(`splits/${split.id}/predictions`, ['variant', 'outcome', 'sort'], (/** @type {Prediction[]} */ rows) => feed(split, rows),
      empty('Requests that this split takes appear here as they are answered.'), beingRead)),
  ];
}

/** @param {Prediction} p */
function bodies(p) {
  if (!p.has_bodies) return h('p.muted', {}, 'They were not kept. A split keeps them with ', h('code', {}, 'record_bodies: true'), '.');
  if (status()?.role !== 'admin') return h('p.muted', {}, 'Only an admin can read them.');
  return [
    p.bodies_truncated && notice('warn', 'A body was too long, and was cut.'),
    h('div.sides', {}, h('div.answer', {}, h('b', {}, 'Request'), code(p.request)), h('div.answer', {}, h('b', {}, 'Response'), code(p.response))),
  ];
}

/** @param {string} id */
export function one(id) {
  /** @type {Prediction} */
  const p = need(`predictions/${id}`);
  const known = (/** @type {number | null} */ value, /** @type {typeof ms} */ format) => value !== null && format(value);
  return [
    lead(finding(p), null, {
      trail: [h('a', { href: `#/predictions?split=${p.split}` }, 'Predictions'), h('a', { href: link('splits', p.split) }, p.split), h('b', {}, p.id)],
    }),
    panel('Details', null, facts({
      Time: moment(Date.parse(p.time)), Entity: p.entity, Variant: `${p.variant} (${p.revision})`, 'Chosen by': p.reason,
      'Chance of this variant': known(p.probability, percent), Status: p.status, Latency: ms(p.latency_ms), 'First token': known(p.first_token_ms, ms),
      'Input tokens': known(p.input_tokens, count), 'Output tokens': known(p.output_tokens, count), Cost: known(p.cost_usd, usd),
      Answer: p.prediction !== null && json(p.prediction), Confidence: known(p.confidence, number), Label: p.label !== null && json(p.label),
      Accuracy: known(p.accuracy, percent), Reward: known(p.reward, number),
      'Shadow of': p.shadow_of && h('a', { href: link('predictions', p.shadow_of) }, p.shadow_of),
    })),
    panel('Request and response', null, bodies(p)),
  ];
}
