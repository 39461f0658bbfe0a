import type { Results } from './json.ts';
export function writeReport(_f: string, _r: Results): string[] {
  return [];
}
export function updatePage(_f: string, _r: Results): void {}
