/** The `x-death` header and its companions, as RabbitMQ writes them. A client may have put anything there. */
import {
  arrayField,
  type FieldTable,
  type FieldValue,
  integerField,
  integerOf,
  tableField,
  textField,
  textOf,
} from '../../codec/field-table.ts';

export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';

export interface Death {
  readonly queue: string;
  readonly reason: DeathReason;
  readonly timeMs: number;
  readonly exchange: Uint8Array;
  readonly routingKeys: Uint8Array[];
  readonly expiration: Uint8Array | undefined;
}

const MAX_NAME_BYTES = 255;
const KEPT_FIELDS = ['time', 'exchange', 'routing-keys'];
const SUMMARISED_FIELDS = ['reason', 'queue', 'exchange'];

/** All that `recordDeath` reads or writes. */
export const DEATH_HEADERS = [
  'x-death',
  ...SUMMARISED_FIELDS.flatMap((name) => [`x-first-death-${name}`, `x-last-death-${name}`]),
];

const bytesField = (value: Uint8Array): FieldValue => ({ type: 'S', value });

function entriesOf(headers: FieldTable | undefined): FieldTable[] {
  const history = headers?.get('x-death');
  return history?.type === 'A' ? history.value.flatMap((item) => (item.type === 'F' ? [item.value] : [])) : [];
}

const nameIn = (field: FieldValue | undefined): Uint8Array | undefined =>
  field?.type === 'S' && field.value.length <= MAX_NAME_BYTES ? field.value : undefined;

/** Where the message last died, and the address that it had then. Undefined unless the history says all of that. */
export function lastDeathOf(
  headers: FieldTable | undefined,
): { queue: string; exchange: Uint8Array; routingKey: Uint8Array } | undefined {
  const entry: FieldTable | undefined = entriesOf(headers)[0];
  const keys = entry?.get('routing-keys');
  const queue = textOf(entry?.get('queue'));
  const exchange = nameIn(entry?.get('exchange'));
  const routingKey = nameIn(keys?.type === 'A' ? keys.value[0] : undefined);
  return queue === undefined || exchange === undefined || routingKey === undefined
    ? undefined
    : { queue, exchange, routingKey };
}

/** Puts the death first in the history, counting earlier ones of the same queue and reason. Returns the history. */
export function recordDeath(headers: FieldTable, death: Death): FieldTable[] {
  const entries = entriesOf(headers);
  const isSame = (entry: FieldTable): boolean =>
    textOf(entry.get('queue')) === death.queue && textOf(entry.get('reason')) === death.reason;
  const count = entries.filter(isSame).reduce((sum, entry) => sum + Math.max(1, integerOf(entry.get('count')) ?? 1), 1);

  const newest: FieldTable = new Map([
    ['count', integerField(Math.min(count, Number.MAX_SAFE_INTEGER))],
    ['reason', textField(death.reason)],
    ['queue', textField(death.queue)],
    ['time', { type: 'T', value: BigInt(Math.floor(death.timeMs / 1000)) }],
    ['exchange', bytesField(death.exchange)],
    ['routing-keys', arrayField(death.routingKeys.map(bytesField))],
  ]);
  if (death.expiration !== undefined) newest.set('original-expiration', bytesField(death.expiration));

  for (const name of SUMMARISED_FIELDS) {
    const value = newest.get(name) as FieldValue;
    if (!headers.has(`x-first-death-${name}`)) headers.set(`x-first-death-${name}`, value);
    headers.set(`x-last-death-${name}`, value);
  }

  // A repeated death only raises the count. The rest of the entry describes the first, if it is whole.
  const first = entries.find(isSame);
  const isWhole = first !== undefined && KEPT_FIELDS.every((name) => first.get(name)?.type === newest.get(name)?.type);
  const front = isWhole ? first.set('count', newest.get('count') as FieldValue) : newest;
  const history = [front, ...entries.filter((entry) => !isSame(entry))];
  headers.set('x-death', arrayField(history.map(tableField)));
  return history;
}
