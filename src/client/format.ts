/** Figures and values as people read and type them. */
import { parseJson } from '../codec/exact-json.ts';
import { TEXT_PROPERTIES } from '../http/shapes.ts';

const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (value = 0): string => whole.format(value);

/** At most five characters, such as 12.3K. */
export const compact = (value = 0): string => short.format(value);

export const rate = (value = 0): string => `${value > 0 && value < 10 ? value.toFixed(1) : count(value)}/s`;

export const percent = (share = 0): string => `${Math.round(share * 100)}%`;

export const counted = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

export function bytes(value = 0): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, value)) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${BYTE_UNITS[power]}`;
}

const TIME_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/** The two largest units, such as 3 h 12 min. */
export function duration(ms: number): string {
  const first = TIME_UNITS.findIndex(([, unitMs]) => ms >= unitMs);
  if (first < 0) return `${Math.max(0, Math.round(ms))} ms`;
  const [unit, unitMs] = TIME_UNITS[first];
  const next = TIME_UNITS.at(first + 1);
  const rest = next ? Math.floor((ms % unitMs) / next[1]) : 0;
  return `${Math.floor(ms / unitMs)} ${unit}${rest > 0 ? ` ${rest} ${next?.[0]}` : ''}`;
}

export const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

export const pairs = (table: object = {}): string =>
  Object.entries(table)
    .map(([key, value]) => `${key}=${textOf(value)}`)
    .join(', ');

/** Reads a value typed without quotes: a number, boolean, list or object if it is JSON, and else text. */
export function valueIn(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

export type ValueReader = (text: string, key: string) => unknown;

/** Most properties are text whatever they look like, as in `expiration=60000`. */
export const propertyIn: ValueReader = (text, key) => {
  const value = valueIn(text);
  return Object.hasOwn(TEXT_PROPERTIES, key) && typeof value !== 'string' ? text : value;
};

/** Gives undefined unless the text is KEY=VALUE. */
export function pairIn(text: string, read: ValueReader = valueIn): [string, unknown] | undefined {
  const at = text.indexOf('=');
  const key = text.slice(0, at).trim();
  return at < 1 ? undefined : [key, read(text.slice(at + 1).trim(), key)];
}
