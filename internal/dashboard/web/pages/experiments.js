import { h } from '../core/dom.js';
import { count, level, listed, moment, percent, plural } from '../core/format.js';
import { need, needAll, together, want } from '../core/live.js';
import { metric } from '../core/metrics.js';
import { link } from '../core/route.js';
import { drawbacks, experimentFinding } from '../findings/experiment.js';
import { analysisSections, progress } from '../sections/analysis.js';
import { effectChart } from '../sections/effect.js';
import { rollOutAction } from '../ui/actions.js';
import { entries } from '../ui/entries.js';
import { filter, pagedList, searchBox } from '../ui/filters.js';
import { empty, facts, lead, panel } from '../ui/parts.js';
/** @import {Experiment, ExperimentAnalysis, Page} from '../types.js' */

/** @param {Experiment[]} experiments */
export const experimentList = (experiments) => entries(experiments.map((e) => ({
  id: e.id, href: link('experiments', e.id), finding: experimentFinding(e), about: [e.name, e.split, e.status],
  time: e.ended_at ?? e.started_at ?? e.created_at, more: e.status === 'running' && e.result && progress(e.result),
})));

export function list() {
  const [running, { items: [latest] }, results] = together(
    /** @returns {Experiment[]} */ () => needAll('experiments', { status: 'running' }),
    /** @returns {Page<Experiment>} */ () => need('experiments?status=completed&limit=1'),
    () => pagedList('experiments', ['status'], experimentList,
      empty('An experiment tests a split\'s variants on one metric, and names a winner only on evidence.', 'gateway experiments create --help')),
  );
  const state = running.length ? `${plural(running.length, 'experiment is', 'experiments are')} running.` : 'No experiment is running.';
  return [
    lead({ text: !running.length && latest ? experimentFinding(latest).text : state }, !running.length && latest && `That is the result of ${latest.name}. ${state}`),
    panel('Experiments', [searchBox('Search experiments'), filter('status', ['draft', 'running', 'completed', 'cancelled'])], results),
  ];
}

/** @param {string} id */
export function one(id) {
  /** @type {ExperimentAnalysis | undefined} */
  const analysis = want(`experiments/${id}/analysis`);
  /** @type {Experiment} */
  const experiment = need(`experiments/${id}`);
  const { result, split, status } = experiment;
  const time = (/** @type {string | null} */ at) => at && moment(Date.parse(at));
  return [
    lead(experimentFinding(experiment), status === 'cancelled' ? experiment.end_reason : result?.reason, {
      trail: [h('a', { href: '#/experiments' }, 'Experiments'), h('a', { href: link('splits', split) }, split), h('b', {}, experiment.name)],
      actions: rollOutAction(experiment, drawbacks(result)),
    }),
    result && [
      panel('The effect, as evidence came in', 'The interval holds however often you look',
        analysis && effectChart(experiment, analysis, 'large'),
        status === 'running' && progress(result)),
      analysisSections(result),
    ],
    panel('Design', null, facts({
      Hypothesis: experiment.hypothesis,
      Compares: `${listed(experiment.treatments)} with ${experiment.control}`,
      'Decided by': metric(experiment.primary_metric).name,
      Confidence: level(experiment.confidence_level),
      'Smallest effect that counts': percent(experiment.minimum_detectable_effect),
      'Least sample per variant': count(experiment.min_sample_per_variant),
      Started: time(experiment.started_at),
      Ended: experiment.ended_at && `${time(experiment.ended_at)}. ${experiment.end_reason ?? ''}`,
      'Rolled out': time(experiment.rolled_out_at),
    })),
  ];
}
