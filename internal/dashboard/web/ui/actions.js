// The changes that can be made from the dashboard, and when each applies.
import { h } from '../core/dom.js';
import { listed, percent } from '../core/format.js';
import { metric } from '../core/metrics.js';
import { actionButton } from './confirm.js';
import { controlOf } from './variants.js';
/** @import {CanaryStatus, Experiment, Proposal, Split, Variant} from '../types.js' */

/** @param {Split} split */
export function splitActions(split) {
  const { name, status, canary_status: canary } = split;
  const path = `splits/${split.id}`;
  return [
    canary && canaryActions(split, canary),
    status === 'running' && actionButton({
      verb: 'Stop', question: `Stop ${name}?`, path: `${path}/stop`, look: 'danger',
      effect: `All of its traffic goes to ${controlOf(split).name}, and nothing is counted until it is started again.`,
      warning: !!split.proposal && 'This also ends the proposal on it.',
    }),
    status === 'stopped' && actionButton({
      verb: 'Start', question: `Start ${name}?`, path: `${path}/start`, look: 'primary', effect: 'Its traffic is divided and counted again.',
    }),
    (status === 'registered' || status === 'failed') && actionButton({
      verb: 'Deploy', question: `Deploy ${name}?`, path: `${path}/deploy`, look: 'primary', effect: 'It gets traffic if its backends can be reached.',
    }),
  ];
}

/** @param {Split} split @param {CanaryStatus} canary */
function canaryActions(split, { state, candidate, last_check: check }) {
  const path = `splits/${split.id}/canary`;
  const guardrails = check?.guardrails ?? [];
  const unproven = guardrails.filter((g) => g.status !== 'passed').map((g) => metric(g.metric).name);
  return [
    (state === 'progressing' || state === 'paused') && actionButton({
      verb: 'Promote', question: `Promote ${candidate}?`, path: `${path}/promote`,
      effect: `It takes all the traffic of ${split.name} at once, and is no longer judged.`,
      warning: guardrails.length ? unproven.length > 0 && `It has not passed on ${listed(unproven)}.` : 'No guardrail has been checked yet.',
    }),
    state === 'progressing' && actionButton({
      verb: 'Pause', question: `Pause the rollout of ${candidate}?`, path: `${path}/pause`,
      effect: 'It keeps its share and does not advance. It still rolls back on evidence.',
    }),
    state === 'paused' && actionButton({
      verb: 'Resume', question: `Resume the rollout of ${candidate}?`, path: `${path}/resume`, effect: 'It advances again as its guardrails pass.',
    }),
    state === 'rolled_back'
      ? actionButton({
        verb: 'Restart', question: `Try ${candidate} again?`, path: `${path}/restart`, effect: 'It begins at the first stage, with no evidence.',
      })
      : actionButton({
        verb: 'Roll back', question: `Roll back ${candidate}?`, path: `${path}/rollback`, look: 'danger', effect: 'It loses all of its traffic at once.',
      }),
  ];
}

/** @param {Split} split @param {Variant} variant */
export function weightAction(split, variant) {
  const live = split.variants.filter((v) => v.enabled && !v.shadow);
  return ['uniform', 'weighted'].includes(split.strategy) && live.length > 1 && live.includes(variant) && actionButton({
    verb: 'Set share', question: `Change the share of ${variant.name}?`, method: 'PATCH', path: `splits/${split.id}/variants/${variant.name}`,
    effect: `The other variants fill the rest in their present proportions.${split.sticky ? ' Pinned entities stay where they are.' : ''}`,
    fields: h('label', {}, split.status === 'running' ? `Share in percent (now ${percent(variant.share)})` : 'Share in percent',
      h('input', { name: 'share', type: 'number', min: 0, max: 100, step: 'any', required: true })),
    body: (form) => ({ weight: Number(form.get('share')) / 100 }),
  });
}

/** @param {Experiment} experiment @param {string[]} drawbacks */
export function rollOutAction({ id, split, status, result, rolled_out_at: done }, drawbacks) {
  return status === 'completed' && !done && result?.winner && actionButton({
    verb: 'Roll out', question: `Roll out ${result.winner}?`, path: `experiments/${id}/rollout`, look: 'primary',
    effect: `It takes all the traffic of ${split}, pinned entities included.`,
    warning: drawbacks.length > 0 && `It has ${listed(drawbacks)}.`,
  });
}

/** @param {Proposal} proposal */
export const vetoAction = ({ id, param, ended_at: ended }) => !ended && actionButton({
  verb: 'Veto', question: `Veto the change of ${param}?`, path: `proposals/${id}/veto`, look: 'danger', roles: ['agent', 'admin'], needsReason: true,
  effect: 'The proposal ends for good, and traffic is routed as before. Whoever proposed it sees your reason.',
});
