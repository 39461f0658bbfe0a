import { isDeepStrictEqual } from 'node:util';
import { AmqpError } from '../../codec/errors.ts';
import type { Catalog } from '../catalog.ts';
import type { Change, Limits } from '../definitions.ts';
import type { Vhost } from '../entities.ts';
import { MAX_SLOT_HOLDERS } from '../slots.ts';

const MAX_NAME_BYTES = 255;

export const invalid = (detail: string): AmqpError => new AmqpError('PRECONDITION_FAILED', detail);

/** A name must fit AMQP's short string. */
export function checkName(what: string, name: string): void {
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES)
    throw invalid(`the name of ${what} must have 1 to ${MAX_NAME_BYTES} bytes`);
}

export function checkRoom({ slots }: Catalog): void {
  if (slots.isFull) throw invalid(`there can be at most ${MAX_SLOT_HOLDERS} users and vhosts together`);
}

/** Throws NOT_FOUND, for the system's own vhost too. */
export function listedVhost(catalog: Catalog, name: string): Vhost {
  const vhost = catalog.vhosts.get(name);
  if (vhost === undefined) throw new AmqpError('NOT_FOUND', `vhost '${name}' not found`);
  return vhost;
}

/** `limits` with one of them set or, without a value, cleared. */
export function withLimit<Name extends string>(
  limits: Limits<Name>,
  known: readonly Name[],
  { limit, value }: { readonly limit: string; readonly value: number | undefined },
): Limits<Name> {
  if (!known.includes(limit as Name)) throw invalid(`limit '${limit}' is not one of ${known.join(', ')}`);
  if (value !== undefined && !Number.isInteger(value)) throw invalid(`limit '${limit}' must be an integer`);
  const entries = Object.entries({ ...limits, [limit]: value });
  return Object.fromEntries(entries.filter((entry) => entry[1] !== undefined)) as Limits<Name>;
}

export const ifDifferent = (wanted: object, current: object | undefined, change: Change): Change[] =>
  isDeepStrictEqual(wanted, current) ? [] : [change];
