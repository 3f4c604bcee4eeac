// Spells figures and times. An unknown figure is a dash, never a zero.

/** @typedef {(value: number | null | undefined) => string} Format */

/** @param {(value: number) => string} spell @returns {Format} */
const format = (spell) => (value) => (value == null ? '–' : (value < 0 ? '−' : '') + spell(Math.abs(value)));

/** @param {number} value */
const grouped = (value) => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');

/** @param {number} value @param {number} digits */
function significant(value, digits) {
  if (value >= 10 ** (digits - 1)) return grouped(value);
  if (value < 1e-9) return '0';
  return value.toFixed(digits - 1 - Math.floor(Math.log10(value))).replace(/\.?0+$/, '');
}

export const count = format(grouped);
export const number = format((value) => significant(value, 3));
export const usd = format((value) => `$${value >= 0.1 && value < 100 ? value.toFixed(2) : significant(value, 2)}`);
export const ms = format((value) => (value >= 1000 ? `${significant(value / 1000, 3)} s` : `${significant(value, 2)} ms`));

/** Never rounds to 0% or 100% what is not. */
export const percent = format((share) => {
  if (share > 0.99 && share < 1) return `${Math.floor(share * 1000) / 10}%`;
  return share > 1e-9 && share < 0.0001 ? '<0.01%' : `${significant(share * 100, 2)}%`;
});

/** A level is a setting, so it keeps its digits. */
export const level = format((share) => `${significant(share * 100, 6)}%`);

/** @param {Format} spell @returns {Format} */
export const signed = (spell) => (value) => (value != null && value > 0 ? '+' : '') + spell(value);

/** @param {number[] | null | undefined} interval @param {Format} spell */
export const range = (interval, spell) => (interval ? `${spell(interval[0])} to ${spell(interval[1])}` : 'no interval yet');

/** @param {number} n @param {string} one @param {string} many */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** @param {string[]} items */
export const listed = (items) => (items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join(''));

/** @param {string} name Such as "grace_period". */
export const words = (name) => name.replaceAll('_', ' ');

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Ends one of the API's phrases as a sentence. It may begin with a name, whose case stays. @param {string} text */
export const sentence = (text) => (/[.!?]$/.test(text) ? text : `${text}.`);

/** Encloses a name within a sentence. It is a noncharacter, which text does not use. */
export const nameMark = '\uFDD0';

/** Marks a variant's name, so that "new beats current" can be set to read as meant. @param {string} name */
export const named = (name) => nameMark + name + nameMark;

/** @param {unknown} value A user's JSON. */
export const json = (value) => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** @param {number} n */
const two = (n) => String(n).padStart(2, '0');

/** @param {number} seconds */
export function countdown(seconds) {
  const left = Math.max(0, Math.ceil(seconds));
  const minutes = Math.floor(left / 60);
  return `${minutes >= 60 ? `${Math.floor(minutes / 60)}:${two(minutes % 60)}` : minutes}:${two(left % 60)}`;
}

/** The local time of day. @param {number} time */
export function clock(time, withSeconds = true) {
  const at = new Date(time);
  return `${two(at.getHours())}:${two(at.getMinutes())}${withSeconds ? `:${two(at.getSeconds())}` : ''}`;
}

/** @param {number} time */
export const day = (time) => new Date(time).toDateString().slice(4, 10).replace(' 0', ' ');

/** @param {number} time */
export const moment = (time) => `${day(time)}, ${clock(time)}`;
