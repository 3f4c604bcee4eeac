// All splits, what is new among them, and what needs a person.
import { h } from '../core/dom.js';
import { needEverything } from '../core/everything.js';
import { count, ms, number, percent, plural, usd } from '../core/format.js';
import { lazy } from '../core/lazy.js';
import { link, route, setQuery } from '../core/route.js';
import { concerns, failing } from '../findings/attention.js';
import { headline, highlights } from '../findings/overview.js';
import { splitFinding, storyOf, subject } from '../findings/split.js';
import { searchBox } from '../ui/filters.js';
import { badge, empty, fold, lead, panel, phrase } from '../ui/parts.js';
import { table } from '../ui/table.js';
import { shareBar } from '../ui/variants.js';
/** @import {Concern} from '../findings/attention.js' */
/** @import {Story} from '../findings/split.js' */
/** @import {Split} from '../types.js' */

const mostCards = 6;
const concernsAtFirst = 5;
const rowsAtOnce = 25;

/** The charts follow the text, which need not wait for them. */
const pictures = lazy(() => import('../sections/pictures.js'));

export function overview() {
  const { status, splits, experiments, proposals } = needEverything();
  const stories = splits.map((split) => storyOf(split, experiments, proposals));
  const open = concerns(status, stories, proposals);
  return [
    lead({ text: headline(stories, open) }),
    open.length > 0 && h('section.attention', { 'aria-label': 'Needs a person' },
      h('h2', {}, 'Needs a person'),
      h('div', {}, concernList(open.slice(0, concernsAtFirst)),
        open.length > concernsAtFirst && fold(`${count(open.length - concernsAtFirst)} more`, concernList(open.slice(concernsAtFirst))))),
    h('div.cards', {}, highlights(stories, mostCards).map(card)),
    splits.length
      ? splitList(stories)
      : empty('A split divides the requests that it matches between variants. Declare one in the file, and it appears here at once. For an example:', 'gateway init'),
  ];
}

/** @param {Story} story */
function card(story) {
  const { split, experiment, proposal } = story;
  const finding = splitFinding(story);
  const about = subject(story);
  const drawn = pictures();
  let href = link('splits', split.name);
  if (about === 'experiment' && experiment) href = link('experiments', experiment.id);
  if (about === 'proposal' && proposal) href = link('proposals', proposal.id);
  return h('article.card', { key: split.id },
    h('header', {}, h('a', { href }, split.name), h('small', {}, about), badge(finding)),
    h('p', {}, phrase(finding.text)),
    h('div.picture', {}, drawn instanceof Error ? drawn.message : drawn?.picture(story)));
}

/** @param {Concern[]} open */
const concernList = (open) => h('ul', {}, open.map(({ about, href, text, tone }, i) => h('li',
  { key: `${href} ${open.slice(0, i).filter((earlier) => earlier.href === href).length}`, class: tone },
  href ? h('a', { href }, about) : h('b', {}, about), h('span.what', {}, phrase(text)))));

/** @param {Split} split */
function health(split) {
  if (!split.recent) return h('span.muted', {}, 'Unknown');
  const sum = (/** @type {'requests' | 'errors'} */ key) => Object.values(split.recent ?? {}).reduce((total, v) => total + v[key], 0);
  if (!sum('requests')) return h('span.muted', {}, 'Idle');
  return h('span.pulse', { class: failing(split).length ? 'bad' : 'good' }, sum('errors') ? `${percent(sum('errors') / sum('requests'))} errors` : 'No errors');
}

/** @param {Story[]} stories */
function splitList(stories) {
  const { search = '', rows } = route().query;
  const terms = search.toLowerCase().split(/\s+/);
  const found = stories.filter((story) => {
    const { name, description, workspace, strategy, status, tags = [], variants } = story.split;
    const text = search && [name, description, workspace, strategy, status, splitFinding(story).label, ...tags, ...variants.map((v) => v.name)].join(' ');
    return terms.every((term) => text.toLowerCase().includes(term));
  });
  const shown = found.slice(0, Number(rows) || rowsAtOnce);
  return panel(plural(found.length, 'split'), searchBox('Search splits'),
    found.length ? table(shown, (s) => s.split.id, [
      { name: 'Split', kind: 'wide', cell: ({ split }) => [h('a', { href: link('splits', split.name) }, split.name), h('small', {}, [split.strategy, split.workspace].filter(Boolean).join(' · '))] },
      { name: 'Status', cell: (story) => badge(splitFinding(story)) },
      { name: 'Last 5 minutes', cell: ({ split }) => health(split) },
      { name: 'Shares now', kind: 'wide', cell: ({ split }) => shareBar(split) },
      { name: 'Requests', kind: 'figure', cell: ({ split }) => count(split.totals?.requests) },
      { name: 'Latency p95', kind: 'figure', cell: ({ split }) => ms(split.totals?.latency_p95_ms) },
      { name: 'Cost', kind: 'figure', cell: ({ split }) => usd(split.totals?.cost_usd) },
      { name: 'Reward', kind: 'figure', cell: ({ split }) => number(split.totals?.reward_mean) },
    ]) : empty('No split matches this search.'),
    shown.length < found.length && h('div.actions.pager', {},
      h('button', { onclick: () => setQuery({ rows: String(4 * shown.length) }) }, `Show more than these ${count(shown.length)}`)));
}
