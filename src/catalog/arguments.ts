import { AmqpError } from '../codec/errors.ts';
import { type FieldTable, type FieldValue, fieldsEqual, integerOf, TYPE_NAMES, textOf } from '../codec/field-table.ts';

/** Reads the arguments of a declare or a consume. A wrong type or value is a PRECONDITION_FAILED that names it. */
export class Arguments {
  constructor(
    private readonly table: FieldTable,
    private readonly resource: string,
  ) {}

  invalid(name: string, reason: string): AmqpError {
    return new AmqpError('PRECONDITION_FAILED', `invalid arg '${name}' for ${this.resource}: ${reason}`);
  }

  integer(name: string, least: number, most = Infinity): number | undefined {
    const value = this.read(name, integerOf);
    if (value === undefined || (value >= least && value <= most)) return value;
    const problem = value > most ? 'max_value_exceeded' : value === 0 ? 'value_zero' : 'value_negative';
    throw this.invalid(name, `{${problem},${value}}`);
  }

  text(name: string): string | undefined {
    return this.read(name, textOf);
  }

  /** RabbitMQ words the refusal differently for an argument that names an exchange. */
  exchangeName(name: string): string | undefined {
    const field = this.table.get(name);
    if (field === undefined || field.type === 'S') return textOf(field);
    const detail = `invalid type '${TYPE_NAMES[field.type]}' for arg '${name}' in ${this.resource}`;
    throw new AmqpError('PRECONDITION_FAILED', detail);
  }

  flag(name: string): boolean | undefined {
    return this.read(name, (field) => (field.type === 't' ? field.value : undefined));
  }

  choice<const T extends string>(name: string, choices: readonly T[]): T | undefined {
    const value = this.text(name);
    if (value === undefined || choices.includes(value as T)) return value as T | undefined;
    throw this.invalid(name, `'${value}' is not one of ${choices.join(', ')}`);
  }

  private read<T>(name: string, convert: (field: FieldValue) => T | undefined): T | undefined {
    const field = this.table.get(name);
    if (field === undefined) return undefined;
    const value = convert(field);
    if (value === undefined) throw this.invalid(name, `{unacceptable_type,${TYPE_NAMES[field.type]}}`);
    return value;
  }
}

function inequivalent(resource: string, name: string, received: string, current: string): AmqpError {
  const detail = `inequivalent arg '${name}' for ${resource}: received ${received} but current is ${current}`;
  return new AmqpError('PRECONDITION_FAILED', detail);
}

export function checkSameValue<T>(resource: string, name: string, received: T, current: T): void {
  if (received !== current) throw inequivalent(resource, name, `'${received}'`, `'${current}'`);
}

function show(field: FieldValue | undefined, other: FieldValue | undefined): string {
  if (field === undefined) return 'none';
  const value = `'${textOf(field) ?? String(field.value)}'`;
  const isComparable = other?.type === field.type || (integerOf(field) !== undefined && integerOf(other) !== undefined);
  return isComparable ? value : `the value ${value} of type '${TYPE_NAMES[field.type]}'`;
}

export function checkSameArguments(resource: string, names: string[], received: FieldTable, current: FieldTable): void {
  for (const name of names) {
    const [ours, theirs] = [current.get(name), received.get(name)];
    if (!fieldsEqual(ours, theirs)) throw inequivalent(resource, name, show(theirs, ours), show(ours, theirs));
  }
}
