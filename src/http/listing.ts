/** Filters, sorts, pages and trims a listing by RabbitMQ's query parameters, without holding up other requests. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { compilePattern } from '../auth/pattern.ts';
import { badRequest, HttpError } from './errors.ts';
import type { JsonObject } from './fields.ts';
import { Reply } from './route.ts';

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 500;
const MAX_COLUMNS = 200;
/** A longer listing is sent in pieces of this many items. */
const PIECE_ITEMS = 1024;
const COMMA = 0x2c;
const SLICE_MS = 10;
const SEARCH_LIMIT_MS = 5000;

/** How items of one kind are shown. Only those that are sent are turned into JSON. */
export interface View<T> {
  json(item: T): object;
  /** What `name` searches. */
  name?(item: T): string;
  /** The same as `json`, serialised, where there is a quicker way. */
  bytes?(item: T): Buffer;
  /** The same as that field of `json`, where there is a quicker way. */
  field?(path: string): ((item: T) => unknown) | undefined;
}

const PLAIN: View<object> = { json: (item) => item };

export const compare = (a: string | number, b: string | number): number => (a < b ? -1 : a > b ? 1 : 0);

function valueAt(json: unknown, path: readonly string[]): unknown {
  let value = json;
  for (const name of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, name)) return undefined;
    value = (value as JsonObject)[name];
  }
  return value;
}

function pick(json: unknown, paths: readonly string[][]): unknown {
  if (Array.isArray(json)) return json.map((item) => pick(item, paths));
  if (typeof json !== 'object' || json === null) return json;
  const entries = Object.entries(json).flatMap(([name, value]) => {
    const rests = paths.filter((path) => path[0] === name).map((path) => path.slice(1));
    if (rests.length === 0) return [];
    return [[name, rests.some((rest) => rest.length === 0) ? value : pick(value, rests)]];
  });
  return Object.fromEntries(entries);
}

function columnsOf(query: URLSearchParams): string[][] | undefined {
  const columns = (query.get('columns') || undefined)?.split(',');
  if (columns !== undefined && columns.length > MAX_COLUMNS) throw badRequest(`more than ${MAX_COLUMNS} columns`);
  return columns?.map((column) => column.split('.'));
}

/** One object, trimmed to `columns`. */
export function show(query: URLSearchParams, json: object): unknown {
  const columns = columnsOf(query);
  return columns === undefined ? json : pick(json, columns);
}

/** `items.map`, in slices between which other requests are served. `stride` items are quick to work through. */
async function mapSlowly<T, U>(items: readonly T[], stride: number, work: (item: T) => U): Promise<U[]> {
  const results: U[] = [];
  let spentMs = 0;
  let sliceStartMs = performance.now();
  for (const item of items) {
    if (results.push(work(item)) % stride !== 0 || performance.now() - sliceStartMs < SLICE_MS) continue;
    spentMs += performance.now() - sliceStartMs;
    if (spentMs > SEARCH_LIMIT_MS) throw badRequest('the search takes too long: use a simpler expression');
    await nextTurn();
    sliceStartMs = performance.now();
  }
  return results;
}

/** Case does not count, except in an expression with a look-ahead, which takes no flags. */
function matcherOf(wanted: string, isExpression: boolean): (name: string) => boolean {
  if (isExpression) return compilePattern(/\(\?[!=]/.test(wanted) ? wanted : `(?i)${wanted}`, 'name');
  const part = wanted.toLowerCase();
  return (name) => name.toLowerCase().includes(part);
}

async function filtered<T>(query: URLSearchParams, items: readonly T[], view: View<T>): Promise<readonly T[]> {
  const wanted = query.get('name');
  if (!wanted) return items;
  const isExpression = query.get('use_regex') === 'true';
  const matches = matcherOf(wanted, isExpression);
  const nameOf = view.name ?? ((item: T) => String(valueAt(view.json(item), ['name']) ?? ''));
  const verdicts = await mapSlowly(items, isExpression ? 1 : 256, (item) => matches(nameOf(item)));
  return items.filter((_, at) => verdicts[at]);
}

/** What is missing sorts as 0, and numbers come before strings. Equal items keep their order. */
async function sorted<T>(query: URLSearchParams, items: readonly T[], view: View<T>): Promise<readonly T[]> {
  const sort = query.get('sort');
  if (!sort) return items;
  const path = sort.split('.');
  const read = view.field?.(sort) ?? ((item: T) => valueAt(view.json(item), path));
  const keys = await mapSlowly(items, 256, (item) => {
    const value = read(item) ?? 0;
    return typeof value === 'string' ? value : typeof value === 'object' ? JSON.stringify(value) : Number(value);
  });
  return items
    .map((_, at) => at)
    .sort((a, b) =>
      typeof keys[a] === typeof keys[b] ? compare(keys[a], keys[b]) : compare(typeof keys[a], typeof keys[b]),
    )
    .map((at) => items[at]);
}

function pagingOf(query: URLSearchParams): { page: number; size: number } {
  const [page, size] = [query.get('page'), query.get('page_size')];
  const paging = { page: Number(page), size: Number(size ?? DEFAULT_PAGE_SIZE) };
  if (Object.values(paging).every((value) => Number.isInteger(value) && value > 0) && paging.size <= MAX_PAGE_SIZE)
    return paging;
  const reason = `Invalid pagination parameters: page number ${page}, page size ${size ?? undefined}`;
  throw new HttpError(400, 'invalid_pagination_parameters', reason);
}

/** Serialises items, with commas between them and those texts before and after. */
type Writer<T> = (before: string, items: readonly T[], after: string) => string | Buffer;

function joined(before: string, rows: Buffer[], after: string): Buffer {
  const commaCount = Math.max(0, rows.length - 1);
  const all = Buffer.allocUnsafe(
    rows.reduce((sum, row) => sum + row.length, before.length + commaCount + after.length),
  );
  let at = all.write(before);
  for (const row of rows) {
    if (at > before.length) all[at++] = COMMA;
    all.set(row, at);
    at += row.length;
  }
  all.write(after, at);
  return all;
}

function writerOf<T>({ json, bytes }: View<T>, columns: string[][] | undefined): Writer<T> {
  if (bytes !== undefined && columns === undefined)
    return (before, items, after) => joined(before, items.map(bytes), after);
  const shown = columns === undefined ? json : (item: T) => pick(json(item), columns);
  return (before, items, after) => before + JSON.stringify(items.map((item) => shown(item))).slice(1, -1) + after;
}

async function* pieces<T>(items: readonly T[], write: Writer<T>): AsyncGenerator<string | Buffer> {
  for (let at = 0; at < items.length; at += PIECE_ITEMS) {
    yield write(at === 0 ? '[' : ',', items.slice(at, at + PIECE_ITEMS), at + PIECE_ITEMS < items.length ? '' : ']');
    await nextTurn();
  }
}

/** `all` is in the default order. As in RabbitMQ, `name` counts only together with `page`. */
export async function list<T extends object>(
  query: URLSearchParams,
  all: readonly T[],
  view: View<T> = PLAIN,
): Promise<Reply> {
  const write = writerOf(view, columnsOf(query));
  const paging = query.has('page') ? pagingOf(query) : undefined;
  let items = await sorted(query, paging === undefined ? all : await filtered(query, all, view), view);
  if (query.get('sort_reverse') === 'true') items = items.toReversed();
  if (paging === undefined)
    return new Reply(200, items.length > PIECE_ITEMS ? pieces(items, write) : write('[', items, ']'));

  const { page, size } = paging;
  const pageCount = Math.ceil(items.length / size);
  if (page > Math.max(1, pageCount))
    throw new HttpError(
      400,
      'page_out_of_range',
      `Page out of range, page: ${page} page size: ${size}, len: ${items.length}`,
    );
  const shown = items.slice((page - 1) * size, page * size);
  const counts = { filtered_count: items.length, item_count: shown.length, total_count: all.length };
  const head = JSON.stringify({ ...counts, page, page_count: pageCount, page_size: size });
  return new Reply(200, write(`${head.slice(0, -1)},"items":[`, shown, ']}'));
}
