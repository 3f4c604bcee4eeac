// The one picture that best tells each kind of story.
import { bars } from '../charts/bars.js';
import { h } from '../core/dom.js';
import { capital } from '../core/format.js';
import { want } from '../core/live.js';
import { metric } from '../core/metrics.js';
import { culprit } from '../findings/canary.js';
import { subject } from '../findings/split.js';
import { colourAt, colourOf, controlOf } from '../ui/variants.js';
import { stages } from './canary.js';
import { effectChart } from './effect.js';
import { limits } from './limits.js';
import { periodSince, smallShareChart } from './traffic.js';
/** @import {Story} from '../findings/split.js' */
/** @import {CanaryStatus, ExperimentAnalysis, Split} from '../types.js' */

/** @param {Split} split @param {CanaryStatus} canary */
function canaryPicture(split, canary) {
  const failed = canary.state === 'rolled_back' && culprit(canary.last_check);
  if (!failed) return smallShareChart(split, periodSince(canary.since ?? split.created_at));
  const { name, format } = metric(failed.metric);
  return [stages(canary), bars(`${capital(name)} at the rollback`, format, [
    { name: controlOf(split).name, colour: colourAt(0), value: failed.control.value },
    { name: canary.candidate, colour: colourOf(split, canary.candidate), value: failed.candidate.value },
  ])];
}

/** @param {Story} story */
export function picture(story) {
  const { split, experiment, proposal } = story;
  const about = subject(story);
  if (about === 'proposal' && proposal) return [h('blockquote', {}, proposal.hypothesis), limits(proposal)];
  if (about === 'canary' && split.canary_status) return canaryPicture(split, split.canary_status);
  if (!experiment) return smallShareChart(split, periodSince(split.created_at));
  /** @type {ExperimentAnalysis | undefined} */
  const analysis = want(`experiments/${experiment.id}/analysis`);
  return analysis && effectChart(experiment, analysis, 'small');
}
