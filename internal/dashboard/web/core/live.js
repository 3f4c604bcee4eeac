// Keeps the API's answers that the page on screen has asked for, and polls them.
import { ApiError, call, withQuery } from './api.js';
import { redraw } from './redraw.js';
/** @import {Page, Status} from '../types.js' */

const interval = 2000;

/**
 * @typedef {object} Entry
 * @property {unknown} [data]
 * @property {ApiError} [error]
 * @property {number} [at] When data came.
 * @property {number} turn Numbers the calls, so that a late answer cannot replace a newer one.
 * @property {() => boolean} [held]
 */

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {Set<string>} */
const asked = new Set();
let paused = false;

/** Thrown by need() until the answer has come. */
export class Pending {}

/** @param {string} path @param {Entry} entry */
async function load(path, entry) {
  const turn = ++entry.turn;
  const answer = await call('GET', path).catch((/** @type {ApiError} */ error) => error);
  if (turn !== entry.turn || entry.held?.()) return;
  if (answer instanceof ApiError) Object.assign(entry, { error: answer, data: answer.passing ? entry.data : undefined });
  else Object.assign(entry, { error: undefined, data: answer, at: Date.now() });
  redraw();
}

/**
 * Returns the latest answer, or nothing yet.
 * @template T @param {string} path
 * @param {(data: T) => boolean} [hold] While this is true, the answer is not renewed.
 * @returns {T | undefined}
 */
export function want(path, hold) {
  asked.add(path);
  const entry = entries.get(path) ?? { turn: 0 };
  entry.held = () => entry.data !== undefined && !entry.error && !!hold?.(/** @type {T} */ (entry.data));
  if (!entries.has(path)) {
    entries.set(path, entry);
    load(path, entry);
  }
  return /** @type {T | undefined} */ (entry.data);
}

/**
 * Is want() for what a page cannot do without: it throws Pending or the ApiError.
 * @template T @param {string} path @param {(data: T) => boolean} [hold]
 * @returns {T}
 */
export function need(path, hold) {
  const data = want(path, hold);
  if (data === undefined) throw entries.get(path)?.error ?? new Pending();
  return data;
}

/**
 * Is need() for every page of a list.
 * @template T @param {string} path @param {Record<string, string>} query @param {() => boolean} [hold]
 * @returns {T[]}
 */
export function needAll(path, query, hold) {
  /** @type {Page<T>} */
  const page = need(withQuery(path, { limit: 1000, ...query }), hold);
  return page.next_cursor ? page.items.concat(needAll(path, { ...query, cursor: page.next_cursor }, hold)) : page.items;
}

/**
 * Runs reads side by side, where each would otherwise wait for the one before.
 * @template {unknown[]} T @param {{[K in keyof T]: () => T[K]}} reads
 * @returns {T}
 */
export function together(...reads) {
  /** @type {unknown[]} */
  const thrown = [];
  const results = reads.map((read) => {
    try {
      return read();
    } catch (obstacle) {
      return thrown.push(obstacle);
    }
  });
  if (thrown.length) throw thrown[0];
  return /** @type {T} */ (results);
}

/**
 * Builds a view, and forgets the answers that it no longer asks for.
 * @template T @param {() => T} view
 */
export function track(view) {
  asked.clear();
  status();
  let pending = false;
  try {
    return view();
  } catch (thrown) {
    pending = thrown instanceof Pending;
    throw thrown;
  } finally {
    for (const path of entries.keys()) if (!pending && !asked.has(path)) entries.delete(path);
  }
}

/** @returns {Status | undefined} */
export const status = () => want('status');

/** The gateway's time, so that a countdown is right on a computer whose clock is not. */
export function now() {
  const { data, at } = entries.get('status') ?? {};
  return Date.now() + (data && at ? Date.parse(/** @type {Status} */ (data).time) - at : 0);
}

/** Returns a call that is failing for now, and so leaves figures old or missing. */
export const trouble = () => [...entries.values()].find((entry) => entry.error?.passing);

export const refresh = () => Promise.all([...entries].map(([path, entry]) => entry.held?.() || load(path, entry)));

/** Drops every answer, as when the token changes. */
export function forget() {
  entries.clear();
  redraw();
}

export const isPaused = () => paused;

export function togglePause() {
  paused = !paused;
  redraw();
}

export async function startPolling() {
  for (let took = 0; ;) {
    // Slow answers are asked for less often, so that an open tab costs a gateway little.
    await new Promise((resume) => setTimeout(resume, Math.min(Math.max(interval, 10 * took), 15_000)));
    const began = performance.now();
    if (!paused && !document.hidden) await refresh();
    took = performance.now() - began;
  }
}
