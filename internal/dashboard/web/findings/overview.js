// Picks the news among all splits, and sums it up.
import { count, listed, named, plural } from '../core/format.js';
import { favourite, isNews, subject } from './split.js';
/** @import {Concern} from './attention.js' */
/** @import {Story} from './split.js' */

/**
 * @typedef {object} News
 * @property {(story: Story) => string | false | null | undefined} who The variant that such news is about, if there is any.
 * @property {(name: string) => string} one
 * @property {string} many
 */

/** @param {string} state @returns {News['who']} */
const canaryNewly = (state) => ({ split: { canary_status: c } }) => c?.state === state && isNews(c.since) && c.candidate;

/** In the order of interest. @type {News[]} */
const kinds = [
  { who: canaryNewly('rolled_back'), one: (name) => `${name} was rolled back`, many: 'canaries were rolled back' },
  { who: (s) => s.experiment?.result?.winner, one: (name) => `${name} won its experiment`, many: 'experiments have a winner' },
  { who: (s) => subject(s) === 'bandit' && favourite(s.split)?.name, one: (name) => `a bandit favours ${name}`, many: 'bandits have a favourite' },
  { who: canaryNewly('promoted'), one: (name) => `${name} was promoted`, many: 'canaries were promoted' },
];

/** @param {Story} story */
const isUnderWay = (story) => subject(story) !== 'shares' && !['promoted', 'rolled_back'].includes(story.split.canary_status?.state ?? '');

/**
 * The splits most worth a picture: one of each subject first, so that many of one cannot hide the rest.
 * They are ordered by what seldom changes, so that cards stay in place.
 * @param {Story[]} stories @param {number} most
 */
export function highlights(stories, most) {
  const subjects = ['canary', 'bandit', 'experiment', 'proposal'];
  const lively = stories.filter((s) => kinds.some(({ who }) => who(s)) || isUnderWay(s))
    .sort((a, b) => Date.parse(b.split.updated_at) - Date.parse(a.split.updated_at));
  const groups = subjects.map((about) => lively.filter((s) => subject(s) === about).slice(0, most));
  const chosen = inTurn(groups).slice(0, most);
  return inTurn(groups.map((group) => stories.filter((s) => group.includes(s) && chosen.includes(s))));
}

/** @template T @param {T[][]} groups */
const inTurn = (groups) => groups.flatMap((group) => group.map((item, turn) => ({ item, turn }))).sort((a, b) => a.turn - b.turn).map(({ item }) => item);

/** @param {Story[]} stories @param {Concern[]} concerns */
export function headline(stories, concerns) {
  const grave = concerns.filter((c) => c.tone === 'bad');
  if (grave.length) return `${plural(grave.length, 'problem needs', 'problems need')} a person now.`;
  if (!stories.length) return 'This gateway has no splits yet.';
  const news = kinds.flatMap(({ who, one, many }) => {
    const names = stories.map(who).filter((name) => typeof name === 'string');
    return names.length > 1 ? [`${count(names.length)} ${many}`] : names.map(named).map(one);
  });
  if (news.length) return `${listed(news).replace(/^a /, 'A ')}.`;
  const running = stories.filter((s) => s.split.status === 'running').length;
  const open = concerns.length ? `${plural(concerns.length, 'thing needs', 'things need')} a person` : 'nothing needs a person';
  return `${running < stories.length ? `${count(running)} of ` : ''}${plural(stories.length, 'split is', 'splits are')} running, and ${open}.`;
}
