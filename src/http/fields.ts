import { parseJson, withPlainNumbers } from '../codec/exact-json.ts';
import type { FieldTable } from '../codec/field-table.ts';
import { tableFromJson } from '../codec/table-json.ts';
import { badRequest } from './errors.ts';

export type JsonObject = Record<string, unknown>;

const MAX_SHORT_BYTES = 255;
/** Parsed, a value can take sixty times the memory of its text, and that is more than a thread's heap may have. */
const MAX_JSON_VALUES = 128 * 1024;
const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = Buffer.from('"\\,[{');

/** Every value but the outermost follows a comma or an opening bracket. */
function checkValueCount(json: Buffer): void {
  let count = 0;
  let isInString = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) isInString = !isInString;
    else if (!isInString && (byte === COMMA || byte === BRACKET || byte === BRACE) && ++count > MAX_JSON_VALUES)
      throw badRequest(`the body has more than ${MAX_JSON_VALUES} values`);
  }
}

const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

/** Gives the text back if it fits AMQP's short string. */
export function shortString(what: string, text: string): string {
  if (Buffer.byteLength(text) > MAX_SHORT_BYTES) throw badRequest(`${what} is longer than ${MAX_SHORT_BYTES} bytes`);
  return text.toWellFormed();
}

/** Forms and command lines send numbers as strings. */
export function integerIn(what: string, value: unknown, least: number, most: number): number {
  const number = typeof value === 'string' && /^-?\d+$/.test(value) ? Number(value) : value;
  if (typeof number === 'number' && Number.isInteger(number) && number >= least && number <= most) return number;
  throw badRequest(`${what} must be an integer from ${least} to ${most}`);
}

/** Reads a JSON object as leniently as RabbitMQ does. A null is a missing field, and a wrong type is a 400 that names it. */
export class Fields {
  constructor(readonly values: JsonObject) {}

  /** An empty body is an empty object. */
  static parse(body: Buffer): Fields {
    if (body.length > MAX_JSON_VALUES) checkValueCount(body);
    let values: unknown;
    try {
      values = body.length === 0 ? {} : parseJson(body.toString());
    } catch {
      throw badRequest('not_json');
    }
    if (!isObject(values)) throw badRequest('the body must be a JSON object');
    return new Fields(values);
  }

  /** After this, those fields are defined. */
  require(...names: string[]): this {
    const missing = names.filter((name) => this.get(name) === undefined);
    if (missing.length > 0) throw badRequest(`[${missing.map((name) => `{key_missing,${name}}`).join()}]`);
    return this;
  }

  get(name: string): unknown {
    return this.values[name] ?? undefined;
  }

  text(name: string): string | undefined {
    const value = this.get(name);
    if (value === undefined || typeof value === 'string') return value?.toWellFormed();
    throw badRequest(`${name} must be a string`);
  }

  neededText(name: string): string {
    return this.require(name).text(name) as string;
  }

  flag(name: string): boolean {
    const value = this.get(name) ?? false;
    if (value === true || value === 'true') return true;
    if (value === false || value === 'false') return false;
    throw badRequest(`${name} must be true or false`);
  }

  integer(name: string, least = 0, most = Number.MAX_SAFE_INTEGER): number | undefined {
    const value = this.get(name);
    return value === undefined ? undefined : integerIn(name, value, least, most);
  }

  choice<const T extends string>(name: string, choices: readonly T[]): T | undefined {
    const value = this.get(name);
    if (value === undefined || choices.includes(value as T)) return value as T | undefined;
    throw badRequest(`${name} must be one of ${choices.join(', ')}`);
  }

  /** A list of strings, or one string with commas. */
  list(name: string): string[] | undefined {
    const value = this.get(name);
    if (value === undefined) return undefined;
    if (typeof value === 'string') return value.split(',').flatMap((item) => item.trim() || []);
    if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return value.filter(Boolean);
    throw badRequest(`${name} must be a list of strings`);
  }

  /** Erlang and PHP write an empty object as an empty list. */
  object(name: string): JsonObject {
    const value = this.get(name) ?? {};
    if (isObject(value)) return value;
    if (Array.isArray(value) && value.length === 0) return {};
    throw badRequest(`${name} must be an object`);
  }

  flatObject(name: string): JsonObject {
    const object = withPlainNumbers(this.object(name));
    const [nested] = Object.entries(object).find(([, value]) => typeof value === 'object') ?? [];
    if (nested !== undefined) throw badRequest(`'${nested}' in ${name} must be a string, a number or a boolean`);
    return object;
  }

  table(name: string): FieldTable {
    return tableFromJson(this.object(name));
  }
}

export const queryFields = (query: URLSearchParams): Fields => new Fields(Object.fromEntries(query));
