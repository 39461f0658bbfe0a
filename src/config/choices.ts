import { resolve } from 'node:path';
import type { z } from 'zod';
import { type Field, type Key, keys } from './keys.ts';
import type { Settings } from './settings.ts';

const HIDDEN = '(hidden)';
/** A private key pasted in place of its path, or a login in a URL. */
const MISPLACED_SECRET = /PRIVATE KEY|:\/\/[^/]*@/;

/** What the operator has set, and what is wrong with it. A later choice for a key replaces an earlier one. */
export class Choices {
  readonly values: Partial<Settings> = {};
  /** Where each value came from, a mistaken one too: a file and key, a variable or a flag. */
  readonly origins: Partial<Record<Field, string>> = {};
  /** Each value as it was written, but for secrets. */
  readonly written: Partial<Record<Field, unknown>> = {};
  readonly problems: string[] = [];
  readonly warnings: string[] = [];

  choose(key: Key, value: unknown, origin: string): void {
    const isSecret = key.isSecret || MISPLACED_SECRET.test(JSON.stringify(value) ?? '');
    const { success, data } = this.check(key.schema, value, origin, isSecret);
    if (success) Object.assign(this.values, { [key.field]: data });
    this.origins[key.field] = origin;
    this.written[key.field] = isSecret ? HIDDEN : value;
  }

  /** Makes the paths chosen so far absolute. */
  resolvePaths(folder: string): void {
    for (const { field, isPath } of keys) {
      const path = this.values[field];
      if (isPath && typeof path === 'string') Object.assign(this.values, { [field]: resolve(folder, path) });
    }
  }

  /** Reads a value, and notes the problem if it has one. */
  check(schema: z.ZodType, value: unknown, origin: string, isSecret = false): z.ZodSafeParseResult<unknown> {
    const result = schema.safeParse(value);
    if (result.success) return result;
    const shown = isSecret ? '' : ` = ${typeof value === 'number' ? value : JSON.stringify(value)}`;
    this.problems.push(`${origin}${shown}: ${result.error.issues[0].message}`);
    return result;
  }
}
