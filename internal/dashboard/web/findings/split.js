import { listed, named, number, percent, plural, sentence } from '../core/format.js';
import { now } from '../core/live.js';
import { controlOf } from '../ui/variants.js';
import { canaryFinding } from './canary.js';
import { experimentFinding } from './experiment.js';
import { proposalFinding } from './proposal.js';
/** @import {Experiment, Proposal, Split} from '../types.js' */
/** @import {Finding} from '../ui/parts.js' */

/**
 * A split with what is being tried on it.
 * @typedef {object} Story
 * @property {Split} split
 * @property {Experiment} [experiment] The one that runs, or else one that has just ended.
 * @property {Proposal} [proposal]
 */

/** Whether something that happened at this time is still worth leading with. @param {string | null | undefined} time */
export const isNews = (time) => !!time && now() - Date.parse(time) < 7 * 86_400_000;

/** @param {Split} split @param {Experiment[]} experiments Newest first. @param {Proposal[]} proposals @returns {Story} */
export function storyOf(split, experiments, proposals) {
  const own = experiments.filter((e) => e.split_id === split.id);
  return {
    split,
    experiment: own.find((e) => e.status === 'running') ?? own.find((e) => e.status === 'completed' && isNews(e.ended_at)),
    proposal: proposals.find((p) => p.id === split.proposal),
  };
}

/** Names what a story is mostly about. @param {Story} story */
export function subject({ split, experiment, proposal }) {
  const canary = split.canary_status;
  if (split.status !== 'running') return 'status';
  if (proposal) return 'proposal';
  if (canary && (!experiment || canary.state !== 'promoted')) return 'canary';
  if (experiment) return 'experiment';
  return split.bandit_status ? 'bandit' : 'shares';
}

/** @param {Story} story @returns {Finding} */
export function splitFinding(story) {
  const { split, experiment, proposal } = story;
  const about = subject(story);
  if (about === 'status') return statusFinding(split);
  if (about === 'proposal' && proposal) return proposalFinding(proposal);
  if (about === 'canary' && split.canary_status) return canaryFinding(split.canary_status, controlOf(split).name);
  if (experiment) return experimentFinding(experiment);
  return about === 'bandit' ? banditFinding(split) : { label: 'Running', text: sharesText(split) };
}

/** @param {Split} split @returns {Finding} */
function statusFinding(split) {
  switch (split.status) {
    case 'failed': return { label: 'Failed', tone: 'bad', text: sentence(`The deploy failed: ${split.status_reason}`) };
    case 'stopped': return { label: 'Stopped', tone: 'warn', text: `This split is stopped, so ${named(controlOf(split).name)} answers everything and nothing is counted.` };
    case 'deploying': return { label: 'Deploying', tone: 'busy', text: 'The backends of this split are being checked.' };
    default: return { label: 'Registered', text: 'This split gets no traffic until it is deployed.' };
  }
}

/** The variant that a bandit clearly prefers for now. @param {Split} split */
export function favourite(split) {
  const [first, second] = split.variants.toSorted((a, b) => (b.share ?? 0) - (a.share ?? 0));
  const learned = split.bandit_status?.variants[first.name]?.rewards;
  return learned && first.share && first.share >= 2 * (second?.share ?? 0) ? first : undefined;
}

/** A bandit's preference is no verdict, so nothing is called the best. @param {Split} split @returns {Finding} */
function banditFinding(split) {
  const { contextual, variants = {} } = split.bandit_status ?? {};
  const best = favourite(split);
  let text = `The bandit is still exploring its ${plural(split.variants.filter((v) => v.enabled && !v.shadow).length, 'variant')}, with no clear favourite.`;
  if (contextual) text = 'The bandit picks a variant for each request from its features.';
  if (best) {
    const rivals = Object.entries(variants).flatMap(([name, v]) => (name === best.name || v.value == null ? [] : [v.value]));
    const earns = rivals.length ? `, which has scored ${number(variants[best.name].value)} to the best rival's ${number(Math.max(...rivals))}` : '';
    text = `The bandit sends ${percent(best.share)} of new traffic to ${named(best.name)}${earns}.`;
  }
  return { label: 'Learning', tone: 'busy', text };
}

/** @param {Split} split */
function sharesText(split) {
  const live = split.variants.filter((v) => v.share);
  const shadows = split.variants.filter((v) => v.shadow && v.enabled).map((v) => named(v.name));
  const beside = shadows.length ? `, while ${listed(shadows)} ${shadows.length > 1 ? 'run' : 'runs'} unseen in the shadow` : '';
  if (split.status_reason) return sentence(`This split is not served as defined: ${split.status_reason}`);
  if (split.strategy === 'rules') return `Rules pick the variant for each request${beside}.`;
  if (live.length === 1) return `${named(live[0].name)} takes all new traffic${beside}.`;
  const among = live.length > 4 ? plural(live.length, 'variant') : listed(live.map((v) => `${named(v.name)} (${percent(v.share)})`));
  return `New traffic is divided between ${among}${beside}.`;
}
