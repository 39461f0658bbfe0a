import { useId } from 'preact/hooks';
import { pairIn, type ValueReader, valueIn } from '../../client/format.ts';
import type { Table } from '../../client/shapes.ts';
import { usePoll } from '../state/poll.ts';
import { scope } from '../state/session.ts';

export interface Field {
  readonly name: string;
  readonly label: string;
  readonly kind?: 'text' | 'password' | 'number' | 'check' | 'lines' | 'file';
  readonly value?: string | number | boolean;
  readonly hint?: string;
  readonly example?: string;
  readonly isRequired?: boolean;
  /** Makes it a choice among these, or among the names that this route lists. */
  readonly choices?: string[] | string;
}

export const nameField: Field = { name: 'name', label: 'Name', isRequired: true };

export const vhostField = (): Field => ({
  name: 'vhost',
  label: 'Vhost',
  choices: 'vhosts',
  value: scope.value ?? '/',
});

/** Text that would be read back as something else keeps its quotes. */
const spell = (value: unknown): string =>
  typeof value === 'string' && valueIn(value) === value && /^\S(.*\S)?$/.test(value) ? value : JSON.stringify(value);

export function tableField(name: string, label: string, example: string, table: Table = {}): Field {
  const value = Object.entries(table)
    .map(([key, each]) => `${key} = ${spell(each)}`)
    .join('\n');
  return { name, label, kind: 'lines', example, value, hint: 'One key = value on each line.' };
}

/** What the user filled in. */
export class Answers {
  private readonly data: FormData;

  constructor(form: HTMLFormElement) {
    this.data = new FormData(form);
  }

  text(name: string): string {
    return String(this.data.get(name) ?? '');
  }

  number(name: string): number | undefined {
    return this.text(name) === '' ? undefined : Number(this.text(name));
  }

  isChecked(name: string): boolean {
    return this.data.has(name);
  }

  file(name: string): File {
    return this.data.get(name) as File;
  }

  table(name: string, read?: ValueReader): Table {
    const lines = this.text(name).split('\n');
    return Object.fromEntries(
      lines
        .filter((line) => line.trim() !== '')
        .map((line) => {
          const pair = pairIn(line.trim(), read);
          if (pair === undefined) throw new Error(`Write “${line}” as key = value.`);
          return pair;
        }),
    );
  }
}

export function FieldInput({ field }: { field: Field }) {
  const id = useId();
  const { name, label, kind = 'text', value, hint, example, isRequired, choices } = field;
  const listed = usePoll<{ name: string }[]>(
    typeof choices === 'string' ? choices : undefined,
    { columns: 'name' },
    false,
  );
  const common = { id, name, required: isRequired, 'aria-describedby': hint && `${id}-hint` };
  const typed = { ...common, defaultValue: String(value ?? ''), placeholder: example, spellcheck: false };

  function control() {
    if (choices !== undefined) {
      const names = typeof choices === 'string' ? (listed.data ?? []).map((each) => each.name) : choices;
      return (
        <select {...common} required>
          {names.map((each) => (
            <option key={each} value={each} selected={each === value}>
              {each}
            </option>
          ))}
        </select>
      );
    }
    if (kind === 'lines') return <textarea {...typed} rows={3} />;
    if (kind === 'check') return <input {...common} type="checkbox" defaultChecked={value === true} />;
    if (kind === 'file') return <input {...common} type="file" />;
    if (kind === 'number') return <input {...typed} type="number" />;
    if (kind === 'password') return <input {...typed} type="password" autocomplete="new-password" />;
    return <input {...typed} type="text" autocomplete="off" />;
  }

  return (
    <div class={`field ${kind}`}>
      <label for={id}>{label}</label>
      {control()}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}
