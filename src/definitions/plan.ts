import type { z } from 'zod';
import type { Catalog } from '../catalog/catalog.ts';
import { type Edit, type Editor, trialCopy } from '../catalog/editor.ts';
import { AmqpError } from '../codec/errors.ts';
import { GroupedFindings } from './findings.ts';
import type { Finding, Section } from './report.ts';

/** The edits that an import comes to. Each is tried on a copy of the catalog, so that every refusal is known beforehand. */
export class Plan {
  /** As it would be after the edits so far. */
  readonly catalog: Catalog;
  /** Only those that change something. */
  readonly edits: Edit[] = [];
  /** Passwords given as text, by user. Hashing is slow, so it waits until the import is sure to go ahead. */
  readonly passwords = new Map<string, string>();
  readonly changed: { [S in Section]?: number } = {};
  /** What a partial import may leave out. */
  readonly problems: Finding[] = [];
  /** What stops even a partial import. */
  readonly faults: Finding[] = [];
  readonly notes = new GroupedFindings();
  /** The entry in hand. */
  what = 'the file';
  private readonly editor: Editor;

  constructor(current: Catalog) {
    ({ catalog: this.catalog, editor: this.editor } = trialCopy(current));
  }

  /** Runs the steps for one entry. An AmqpError from them is its problem. */
  entry(section: Section, steps: () => void): void {
    const before = this.edits.length + this.passwords.size;
    this.attempt(steps);
    if (this.edits.length + this.passwords.size > before) this.changed[section] = (this.changed[section] ?? 0) + 1;
  }

  /** For a part of an entry that the rest can do without. */
  attempt(steps: () => void, findings = this.problems): void {
    try {
      steps();
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      findings.push({ what: this.what, why: error.detail });
    }
  }

  /** Throws the catalog's refusal. */
  edit(edit: Edit): void {
    if (this.editor.edit(edit, 0)) this.edits.push(edit);
  }

  /** Undefined, with a fault, if the value does not fit. */
  parse<T extends z.ZodType>(schema: T, value: unknown): z.output<T> | undefined {
    const { data, error } = schema.safeParse(value);
    for (const { path, message } of error?.issues ?? []) {
      const reason = message.replace(/^Invalid input: /, '').replace(/^expected \w+, received undefined$/, 'missing');
      this.fault(path.length > 0 ? `${path.join('.')}: ${reason}` : reason);
    }
    return data;
  }

  fault(why: string): void {
    this.faults.push({ what: this.what, why });
  }

  problem(why: string): void {
    this.problems.push({ what: this.what, why });
  }

  note(why: string): void {
    this.notes.add(this.what, why);
  }
}
