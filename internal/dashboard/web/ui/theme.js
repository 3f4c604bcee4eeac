// The theme follows the system until the reader picks the other one.
import { redraw } from '../core/redraw.js';

const key = 'turnout.theme';
const system = () => (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');
const apply = () => document.documentElement.style.setProperty('color-scheme', localStorage.getItem(key));

export const otherTheme = () => ((localStorage.getItem(key) ?? system()) === 'dark' ? 'light' : 'dark');

export function toggleTheme() {
  if (otherTheme() === system()) localStorage.removeItem(key);
  else localStorage.setItem(key, otherTheme());
  apply();
  redraw();
}

apply();
