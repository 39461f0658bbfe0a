/** What the packed parts of frames must look like. Nothing that a neighbour sends is acted on or stored unchecked. */
import { z } from 'zod';
import { exchangeOptions } from '../catalog/exchange-options.ts';
import type { Advert, Fact } from '../catalog/network/facts.ts';
import { decodeTable } from '../codec/field-table.ts';
import { unpackCopy } from '../codec/parcel.ts';
import type { AddressedNote } from '../queue/network/note.ts';
import { checkBinding, isExchangeType } from '../routing/matchers/index.ts';
import { type Label, PostKind } from './post.ts';

const text = z.string();
const flag = z.boolean();
const count = z.int().nonnegative();
const table = z.instanceof(Uint8Array);
const port = z.union([count, z.undefined()]);

const fact = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('queue'), vhost: text, name: text, isStored: flag, isExclusive: flag }),
  z.object({
    kind: z.literal('exchange'),
    isStored: flag,
    definition: z.object({
      vhost: text,
      name: text,
      type: text,
      durable: flag,
      autoDelete: flag,
      internal: flag,
      arguments: table,
    }),
  }),
  z.object({
    kind: z.literal('binding'),
    isStored: flag,
    routingType: text.refine(isExchangeType),
    definition: z.object({
      vhost: text,
      source: text,
      destinationKind: z.enum(['queue', 'exchange']),
      destination: text,
      routingKey: text,
      arguments: table,
    }),
  }),
  z.object({ kind: z.literal('link'), name: text, boot: count }),
  z.object({ kind: z.literal('subscriptions'), name: text, channels: z.array(count), patterns: z.array(text) }),
  z.object({ kind: z.literal('redis'), name: text, host: text, port, tlsPort: port }),
]);

const factKey = z.union([count, text]);
const advert = z.object({
  broker: text.min(1),
  boot: count,
  version: count.positive(),
  maxHops: count,
  isWhole: flag,
  put: z.array(z.tuple([factKey, fact])),
  drop: z.array(factKey),
});

const stamp = z.tuple([count, count, count]);
const note = z.object({
  stamp,
  heard: z.union([stamp, z.undefined()]),
  wantsAnswer: flag,
  offer: z.object({
    session: count,
    limit: count,
    limitBytes: count,
    consumerCount: count,
    takerCount: count,
    priority: z.number(),
    sinceMs: z.number(),
  }),
  isHungry: flag,
  life: count,
  settled: z.union([z.undefined(), z.tuple([count, z.array(count)])]),
});

const notes = z.array(z.tuple([text, text, note]));
const label = z.tuple([z.enum(PostKind), text, z.array(text), count]);

/** As a declare or a bind would, since routing builds matchers from these. */
function checkArguments(stated: Fact): void {
  if (stated.kind === 'exchange') exchangeOptions(stated.definition);
  if (stated.kind !== 'binding') return;
  checkBinding(stated.routingType, stated.definition.routingKey, decodeTable(stated.definition.arguments));
}

function reader<T>(what: string, parse: (value: unknown) => T): (bytes: Uint8Array) => T {
  return (bytes) => {
    try {
      return parse(unpackCopy(bytes));
    } catch (cause) {
      throw new RangeError(`${what} cannot be read`, { cause });
    }
  };
}

export const readLabel = reader<Label>('the label of a post', (value) => label.parse(value));
export const readNotes = reader<AddressedNote[]>("a queue's note", (value) => notes.parse(value));
export const readAdvert = reader<Advert>('an advert', (value) => {
  const parsed = advert.parse(value);
  for (const [, stated] of parsed.put) checkArguments(stated);
  return parsed;
});
