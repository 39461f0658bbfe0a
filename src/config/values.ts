/** The kinds of value that keys take. Each reads a TOML value and the text of a flag or variable alike. */

import { z } from 'zod';
import { parseKeyspaceFlags } from './keyspace-flags.ts';
import { NEVER } from './queue-settings.ts';
import { DURATION_UNITS, formatSize, isBareNumber, NO_UNITS, parseQuantity, SIZE_UNITS, type Units } from './units.ts';

/** Whole days below 2^31 ms, above which `setTimeout` fires at once. */
const MAX_TIMEOUT_MS = 24 * 86_400_000;
const MIN_TIMEOUT_MS = 100;
const MAX_HEARTBEAT_SECONDS = 0xffff;

interface QuantityRule {
  units: Units;
  /** What to say when the value cannot be read at all. */
  form: string;
  allows(amount: number): boolean;
  /** What to say when it can, but is not allowed. */
  limits: string | ((value: unknown) => string);
}

function quantity({ units, form, allows, limits }: QuantityRule): z.ZodType<number> {
  return z.unknown().transform((value, context) => {
    const amount = parseQuantity(value, units);
    if (amount !== undefined && allows(amount)) return amount;
    context.addIssue(amount === undefined ? form : typeof limits === 'string' ? limits : limits(value));
    return z.NEVER;
  });
}

export function integer(min: number, max: number): z.ZodType<number> {
  const form = `use a whole number from ${min} to ${max}`;
  return quantity({ units: NO_UNITS, form, limits: form, allows: (n) => n >= min && n <= max });
}

const isOff = (value: unknown): boolean => value === false || value === 'false' || value === 'off';

export function orOff<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return z.preprocess((value) => (isOff(value) ? undefined : value), schema.optional());
}

const SIZE_FORM = 'write a size such as "64MiB" (units: B, KiB, MiB, GiB, TiB, kB, MB, GB, TB)';

export function size(minBytes: number, maxBytes = Number.POSITIVE_INFINITY): z.ZodType<number> {
  const upper = Number.isFinite(maxBytes) ? `to "${formatSize(maxBytes)}"` : 'up';
  const range = `use a size from "${formatSize(minBytes)}" ${upper}`;
  return quantity({
    units: SIZE_UNITS,
    form: SIZE_FORM,
    allows: (bytes) => bytes >= minBytes && bytes <= maxBytes,
    limits: (value) => (isBareNumber(value) ? `a bare number is bytes, so ${range}` : range),
  });
}

export function powerOfTwoSize(minBytes: number, maxBytes: number): z.ZodType<number> {
  return size(minBytes, maxBytes).superRefine((bytes, context) => {
    const nearest = 2 ** Math.round(Math.log2(bytes));
    if (bytes !== nearest) context.addIssue(`use a power of two, such as "${formatSize(nearest)}"`);
  });
}

function duration(allows: (ms: number) => boolean, range: string): z.ZodType<number> {
  return quantity({
    units: DURATION_UNITS,
    form: 'write a duration such as "30s" (units: ms, s, m, h, d)',
    allows,
    limits: (value) =>
      isBareNumber(value) && allows(Number(value) * 1000) && Number(value) > 0
        ? `a bare number is milliseconds, so write "${Number(value)}s" for seconds`
        : range,
  });
}

const fitsTimer = (ms: number): boolean => ms >= MIN_TIMEOUT_MS && ms <= MAX_TIMEOUT_MS;
const TIMEOUT_RANGE = 'use a duration from "100ms" to "24d"';

export const timeoutMs: z.ZodType<number> = duration(fitsTimer, TIMEOUT_RANGE);

export const timeoutOrNeverMs: z.ZodType<number> = duration(
  (ms) => ms === 0 || fitsTimer(ms),
  `${TIMEOUT_RANGE}, or 0 for never`,
);

export const delayOrNeverMs: z.ZodType<number> = z.unknown().transform((value, context) => {
  if (value === NEVER || value === String(NEVER) || value === 'never') return NEVER;
  const ms = parseQuantity(value, DURATION_UNITS);
  if (ms !== undefined && ms <= MAX_TIMEOUT_MS) return ms;
  context.addIssue('use a duration such as "3s", up to "24d", or -1 for never');
  return z.NEVER;
});

export const heartbeatSeconds: z.ZodType<number> = duration(
  (ms) => ms % 1000 === 0 && ms <= MAX_HEARTBEAT_SECONDS * 1000,
  `use whole seconds up to "${MAX_HEARTBEAT_SECONDS}s", or 0 for no heartbeats`,
).transform((ms) => ms / 1000);

export const leaseMs: z.ZodType<number> = duration(
  (ms) => ms % 1000 === 0 && ms >= 2000 && ms <= 600_000,
  'use whole seconds from "2s" to "10m"',
);

export const text: z.ZodString = z
  .string('write text in quotes')
  .trim()
  .min(1, { error: 'give a value, or leave the key out', abort: true })
  .regex(/^\P{Cc}*$/u, { error: "remove the control character, or use 'single quotes' around a backslash" });

/** A name that goes between the slashes of a key in etcd. */
export const keyPart: z.ZodType<string> = text.regex(/^[\w.@-]{1,128}$/, 'use up to 128 letters, digits and . _ - @');

export const path: z.ZodType<string> = text
  .refine((path) => !/^(~|\$)/.test(path), 'write the path in full, as ~ and $NAME are not expanded')
  .refine((value) => !value.includes('-----BEGIN'), 'give the path of the file, not its text');

/** Taken as it is: spaces may be part of it. */
export const secret: z.ZodType<string> = z.string('write text in quotes').min(1, 'give a value, or leave the key out');

export function oneOf<const T extends readonly string[]>(words: T): z.ZodType<T[number]> {
  const form = `use one of ${words.join(', ')}`;
  return z.string(form).trim().toLowerCase().pipe(z.enum(words, form));
}

export const boolean: z.ZodType<boolean> = z.preprocess(
  (value) =>
    typeof value === 'string' || typeof value === 'boolean' || typeof value === 'number' ? String(value).trim() : value,
  z.stringbool('use true or false'),
);

/** An array, or text with commas between the items, which is how a variable gives one. */
export function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess(
    (value) => (typeof value !== 'string' ? value : value.trim() === '[]' ? [] : value.split(',')),
    z.array(item, 'write a list such as ["a", "b"]'),
  );
}

export const namePattern: z.ZodType<string> = text.refine(
  (pattern) => pattern.split('.').every((word) => word === '*' || word === '#' || !/[*#]|^>$/.test(word)),
  'a wildcard is a whole word between dots: * for one word or # for any number, as in "orders.*" or "orders.#"',
);

const FLAGS_FORM = 'write Redis\'s letters in quotes, such as "KEA" or "Egxn"';

export const keyspaceFlags: z.ZodType<number> = z
  .string(FLAGS_FORM)
  .trim()
  .transform(parseKeyspaceFlags)
  .pipe(z.number(FLAGS_FORM));
