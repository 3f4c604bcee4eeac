// The names and units of what the gateway measures.
import { ms, number, percent, usd, words } from './format.js';
/** @import {Format} from './format.js' */

/** @typedef {{name: string, format: Format, lowerIsBetter?: boolean}} Metric */

/** @type {Record<string, Metric>} */
const metrics = {
  success_rate: { name: 'success rate', format: percent },
  accuracy: { name: 'accuracy', format: percent },
  latency: { name: 'latency', format: ms, lowerIsBetter: true },
  tokens: { name: 'token use', format: number, lowerIsBetter: true },
  cost: { name: 'cost', format: usd, lowerIsBetter: true },
  error_rate: { name: 'error rate', format: percent },
  unanswered_rate: { name: 'unanswered share', format: percent },
  latency_p95: { name: 'p95 latency', format: ms },
  first_token_p95: { name: 'p95 time to first token', format: ms },
};

/** @param {string} key @returns {Metric} */
export const metric = (key) => metrics[key] ?? { name: words(key), format: number };
