// What the overview reads. The page runs this file first, so that the answers
// are on their way while the other modules load.
import { need, needAll, Pending, together } from './live.js';
import { route } from './route.js';
/** @import {Experiment, Page, Proposal, Split, Status} from '../types.js' */

export function needEverything() {
  const [status, splits, running, ended, proposals] = together(
    /** @returns {Status} */ () => need('status'),
    /** @returns {Split[]} */ () => needAll('splits', { sort: 'name' }),
    /** @returns {Experiment[]} */ () => needAll('experiments', { status: 'running' }),
    /** @returns {Page<Experiment>} */ () => need('experiments?status=completed&limit=100'),
    /** @returns {Proposal[]} */ () => needAll('proposals', { open: 'true' }),
  );
  return { status, splits, experiments: [...running, ...ended.items], proposals };
}

try {
  if (!route().section) needEverything();
} catch (thrown) {
  if (!(thrown instanceof Pending)) throw thrown;
}
