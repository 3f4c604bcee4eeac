import { ApiError } from './api.js';
import { redraw } from './redraw.js';

/** A browser remembers a failed import until the page is reloaded. */
class Unfetched extends ApiError {
  get passing() {
    return false;
  }
}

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
    loading ??= load().catch(() => new Unfetched(0, 'This page could not be fetched. Reload once the gateway is back.'))
      .then((loaded) => { result = loaded; redraw(); });
    return result;
  };
}
