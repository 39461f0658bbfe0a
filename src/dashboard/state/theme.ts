import { Cell, storedCell } from './cell.ts';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const chosen = storedCell<boolean>(localStorage, 'leveret.dark');

export const isDark = new Cell(false);

function apply(): void {
  const dark = chosen.value ?? systemIsDark.matches;
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  isDark.value = dark;
}

/** Choosing what the system has goes back to following it. */
export function flipTheme(): void {
  chosen.value = isDark.value === systemIsDark.matches ? !isDark.value : undefined;
}

chosen.watch(apply);
systemIsDark.addEventListener('change', apply);
apply();
