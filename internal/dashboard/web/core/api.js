// Calls the admin API. The token lives as long as the tab.

const tokenKey = 'turnout.token';
const timeout = 20_000;

export class ApiError extends Error {
  /** @param {number} status 0 when no answer came. @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** Whether the same call may work a moment later. */
  get passing() {
    return this.status === 0 || this.status >= 500;
  }
}

export const token = () => sessionStorage.getItem(tokenKey) ?? '';

/** @param {string} text Empty to sign out. */
export const setToken = (text) => sessionStorage.setItem(tokenKey, text);

/**
 * Returns a path with those of the parameters that have a value.
 * @param {string} path @param {Record<string, string | number | null | undefined>} parameters
 */
export function withQuery(path, parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) query.set(name, String(value));
  return query.size ? `${path}?${query}` : path;
}

/**
 * @param {string} method @param {string} path Below /api/v1. @param {object} [body]
 * @returns {Promise<unknown>}
 */
export async function call(method, path, body) {
  const headers = new Headers(body && { 'Content-Type': 'application/json' });
  // A header holds bytes, and the gateway compares those of UTF-8.
  if (token()) headers.set('Authorization', `Bearer ${String.fromCharCode(...new TextEncoder().encode(token()))}`);
  const response = await fetch(`api/v1/${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(timeout) })
    .catch(() => { throw new ApiError(0, 'The gateway does not answer.'); });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new ApiError(response.ok ? 0 : response.status, answer?.detail ?? `An unreadable answer came, with status ${response.status}.`);
}
