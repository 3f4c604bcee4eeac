// One split: its verdict, the evidence for it, and its history.
import { h } from '../core/dom.js';
import { count, words } from '../core/format.js';
import { need, together, want } from '../core/live.js';
import { link } from '../core/route.js';
import { faults } from '../findings/attention.js';
import { splitFinding, storyOf } from '../findings/split.js';
import { canarySection } from '../sections/canary.js';
import { eventsSection } from '../sections/events.js';
import { limits } from '../sections/limits.js';
import { trafficSection } from '../sections/traffic.js';
import { shadowsSection, variantsSection } from '../sections/variants.js';
import { splitActions } from '../ui/actions.js';
import { lead, notice, panel } from '../ui/parts.js';
import { controlOf } from '../ui/variants.js';
import { experimentList } from './experiments.js';
/** @import {Event, Experiment, Page, Proposal, Split} from '../types.js' */

/** @param {string} ref */
export function one(ref) {
  const [split, experiments, proposals] = together(
    /** @returns {Split} */ () => need(`splits/${ref}`),
    /** @returns {Page<Experiment>} */ () => need(`splits/${ref}/experiments?limit=20`),
    /** @returns {Page<Proposal>} */ () => need(`proposals?open=true&limit=1000&split=${encodeURIComponent(ref)}`),
  );
  /** @type {Page<Event> | undefined} */
  const events = want(`splits/${split.id}/events?limit=200`);
  const story = storyOf(split, experiments.items, proposals.items);
  const { proposal } = story;
  const { judge_status: judge, bandit_status: bandit } = split;
  const traffic = trafficSection(split, events?.items ?? []);
  return [
    lead(splitFinding(story), split.description, {
      trail: [h('a', { href: '#/' }, 'Splits'), h('b', {}, split.name), bandit ? `bandit, ${words(bandit.algorithm)}` : split.strategy],
      actions: [h('a.button', { href: `#/predictions?split=${split.name}` }, 'Predictions'), splitActions(split)],
    }),
    faults(split).map(({ tone, text }) => notice(tone, text)),
    judge?.problem && notice('warn', `The judge has graded ${count(judge.graded)} answers, but not the latest: ${judge.problem}`),
    proposal && panel('Proposal', h('a', { href: link('proposals', proposal.id) }, 'Review it'), h('blockquote', {}, proposal.hypothesis), limits(proposal)),
    split.canary_status && canarySection(split.canary_status, controlOf(split).name),
    bandit && traffic,
    variantsSection(split),
    split.variants.some((v) => v.shadow) && shadowsSection(split),
    !bandit && traffic,
    experiments.items.length > 0 && panel('Experiments', null, experimentList(experiments.items)),
    events && eventsSection(events.items),
  ];
}
