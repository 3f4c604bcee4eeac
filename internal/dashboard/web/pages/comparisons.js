import { intervalPlot } from '../charts/interval.js';
import { h } from '../core/dom.js';
import { count, ms, number, plural, range, signed, usd } from '../core/format.js';
import { need, together } from '../core/live.js';
import { link, route, setQuery } from '../core/route.js';
import { comparisonFinding, isRunning } from '../findings/comparison.js';
import { gauge } from '../sections/limits.js';
import { entries } from '../ui/entries.js';
import { choice, pagedList, searchBox } from '../ui/filters.js';
import { badge, empty, facts, lead, meter, notice, panel } from '../ui/parts.js';
import { colourAt, swatch } from '../ui/variants.js';
/** @import {ComparisonJob, Page, TurnResult} from '../types.js' */

const turnsAtOnce = 25;

/** @param {ComparisonJob[]} jobs */
const jobList = (jobs) => entries(jobs.map((job) => ({
  id: job.id, href: link('comparisons', job.id), finding: comparisonFinding(job), time: job.created_at,
  about: [job.split, plural(job.scenarios, 'scenario'), job.cost_usd !== null && usd(job.cost_usd)],
})));

export function list() {
  const [{ items: [latest] }, results] = together(
    /** @returns {Page<ComparisonJob>} */ () => need('comparisons?limit=1'),
    () => pagedList('comparisons', [], jobList,
      empty('A comparison runs the same scenarios through two variants, and scores their answers before any user sees one.', 'gateway comparisons create --help')),
  );
  return [
    lead({ text: latest ? comparisonFinding(latest).text : 'No comparison has been run yet.' }, latest && `That is the latest comparison, on ${latest.split}.`),
    panel('Comparisons', searchBox('Search comparisons'), results),
  ];
}

/** @param {string} id */
export function one(id) {
  /** @type {ComparisonJob} */
  const job = need(`comparisons/${id}`, (answer) => !isRunning(answer));
  return [
    lead(comparisonFinding(job), job.rubric && `Rubric: ${job.rubric}`, {
      trail: [h('a', { href: '#/comparisons' }, 'Comparisons'), h('a', { href: link('splits', job.split) }, job.split)],
    }),
    job.stopped && notice('warn', job.stopped),
    isRunning(job) ? meter('Progress', job.finished / job.scenarios) : [scores(job), answers(job)],
  ];
}

/** @param {ComparisonJob} job */
function scores(job) {
  const { delta, interval } = job;
  const format = signed(number);
  const reach = Math.ceil(12 * Math.max(0.05, ...(interval ?? []).map(Math.abs))) / 10;
  const tone = job.verdict !== 'supported' ? 'plain' : job.winner === job.variant_name ? 'good' : 'bad';
  const score = (/** @type {string} */ name, /** @type {number | null} */ mean, /** @type {number | null} */ cost) =>
    gauge(name, number(mean), cost === null ? 'mean score' : `mean score, for ${usd(cost)}`, meter(`Score of ${name}`, mean ?? 0, name === job.control_name ? 'plain' : 'busy'));
  return panel('Scores', job.scored_by === 'judge' ? 'Given by the LLM judge' : 'Against the expected answers',
    h('div.gauges', {},
      score(job.control_name, job.control_avg, job.control_cost_usd),
      score(job.variant_name, job.variant_avg, job.variant_cost_usd),
      gauge('Difference', format(delta), interval ? `95% interval ${range(interval, format)}` : '',
        delta !== null && interval && intervalPlot({
          value: delta, low: interval[0], high: interval[1], domain: [-reach, reach], tone, format, description: range(interval, format),
        }))),
    facts({
      [`${job.variant_name} won, tied, lost`]: `${count(job.wins)}, ${count(job.ties)}, ${count(job.losses)}`,
      'Effect size': job.effect,
      'Pairs left out': count(job.finished - job.pairs),
      'Cost, with the judge': usd(job.cost_usd),
      Took: ms(job.total_duration_ms),
    }));
}

/** @param {TurnResult} turn */
function outcome({ delta }) {
  if (delta === null) return 'unscored';
  return delta > 0 ? 'better' : delta < 0 ? 'worse' : 'same';
}

/** @param {ComparisonJob} job */
function answers(job) {
  if (!job.turn_results?.length) return job.recorded && notice('plain', 'These scenarios were real requests, so only an admin can read their answers.');
  const { show, rows } = route().query;
  const found = job.turn_results.filter((turn) => !show || outcome(turn) === show);
  const shown = found.slice(0, Number(rows) || turnsAtOnce);
  const name = job.variant_name;
  return panel('Answers', choice('show', 'Pairs to show', [['', 'Every pair'], ['worse', `${name} is worse`], ['better', `${name} is better`], ['same', 'Ties'], ['unscored', 'Left out']]),
    shown.length ? shown.map((turn) => pair(job, turn)) : empty('There is no such pair.'),
    shown.length < found.length && h('div.actions.pager', {}, h('button', { onclick: () => setQuery({ rows: String(4 * shown.length) }) }, 'Show more')));
}

/** @param {ComparisonJob} job @param {TurnResult} turn */
function pair(job, turn) {
  const side = (/** @type {'control' | 'variant'} */ who, /** @type {boolean} */ won) => h('div.answer', { class: won && 'won' },
    h('header', {}, h('b', {}, swatch(job[`${who}_name`], colourAt(who === 'control' ? 0 : 1))), h('small', {}, ms(turn[`${who}_latency_ms`])),
      badge({ label: number(turn[`${who}_score`]), tone: won ? 'good' : 'plain' })),
    h('p', { class: turn[`${who}_error`] ? 'notice bad' : 'prose' }, turn[`${who}_error`] ?? turn[`${who}_output`]),
    h('small', {}, turn[`${who}_reasoning`]));
  return h('article.pair', {},
    h('h3.prose', {}, turn.scenario),
    turn.expected && h('p.muted.prose', {}, `Expected: ${turn.expected}`),
    turn.judge_error && notice('warn', turn.judge_error),
    h('div.sides', {}, side('control', outcome(turn) === 'worse'), side('variant', outcome(turn) === 'better')));
}
