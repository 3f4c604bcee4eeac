import { ApiError } from './api.js';
import { redraw } from './redraw.js';

/**
 * Returns a getter that fetches a module on its first use. It gives nothing
 * until that has come, and an error if it could not.
 * @template T @param {() => Promise<T>} load
 */
export function lazy(load) {
  /** @type {T | ApiError | undefined} */
  let result;
  /** @type {Promise<void> | undefined} */
  let loading;
  return () => {
    loading ??= load().catch(() => new ApiError(0, 'This page could not be fetched. Reload once the gateway is back.'))
      .then((loaded) => { result = loaded; redraw(); });
    return result;
  };
}
