import { isDeepStrictEqual } from 'node:util';
import { type FieldTable, type FieldValue, textField } from '../../src/codec/field-table.ts';
import { encodeAddress } from '../../src/codec/message.ts';
import { decodeProperties, encodeProperties, type Properties } from '../../src/codec/properties.ts';
import { strandsOf, type Workload } from '../workload.ts';
import { hexIndex, INDEX_DIGITS, type Routes } from './routes.ts';

const HEX = Buffer.from('0123456789abcdef');
const SEQUENCE_DIGITS = 8;
const FLAGS_BYTES = 2;
const ABSENT = -1;
const TIMESTAMP = 1_700_000_000n;
const FIRST_GROUP = `group-${hexIndex(0)}`;
/** What a broker changes on the way. */
const REWRITTEN = ['x-delay', 'replyTo'];

export const REPLY_TO = 'amq.rabbitmq.reply-to';

const queueHeaderOf = (queue: number): string => `queue-${hexIndex(queue)}`;
const plainHeader = (n: number): [string, FieldValue] => [`header-${n}`, textField(`value-of-header-${n}`)];

function writeHex(bytes: Buffer, end: number, digits: number, value: number): void {
  for (let digit = 0; digit < digits; digit++) bytes[end - 1 - digit] = HEX[(value >>> (4 * digit)) & 15];
}

/** What surrounds one publisher's bodies. Its size never changes, so the parts that do are rewritten in place. */
export class Envelope {
  /** For Redis, the channel. */
  readonly routingKey: string;
  /** The exchange and the routing key, or the channel, as on the wire. */
  readonly address: Buffer;
  readonly properties: Buffer;
  /** Whether the stamps change anything. */
  readonly varies: boolean;
  private readonly routes: Routes;
  private readonly publisher: number;
  private readonly stride: number;
  private readonly strands: number;
  private readonly uniqueKeys: boolean;
  private readonly hasKeyId: boolean;
  /** How many bytes follow each part that changes, or ABSENT. */
  private readonly afterQueueInKey: number;
  private readonly afterQueueHeader: number;
  private readonly afterGroup: number;
  private readonly afterPriority: number;
  private readonly afterMessageId: number;
  private readonly isReply: boolean;
  private readonly isDeadLetter: boolean;

  constructor(workload: Workload, routes: Routes, publisher: number) {
    const { exchange } = workload;
    this.routes = routes;
    this.publisher = publisher;
    this.stride = routes.strideOf(publisher);
    this.strands = strandsOf(workload);
    this.uniqueKeys = workload.unique_keys;
    this.hasKeyId = this.uniqueKeys || exchange === 'hash';
    this.isReply = workload.reply;
    this.isDeadLetter = workload.dead_letter;
    this.varies = this.stride > 1 || this.hasKeyId || workload.headers > 0 || this.strands > 0;

    const id = `${hexIndex(publisher)}-${'0'.repeat(SEQUENCE_DIGITS)}`;
    const queue = routes.queueOf(publisher, 0);
    const lastWord = `.${this.hasKeyId ? id : 'created'}`;
    this.routingKey = routes.keyOf(queue, lastWord);
    const key = Buffer.from(this.routingKey);
    const isAmqp = workload.protocol === 'amqp';
    this.address = isAmqp
      ? encodeAddress(Buffer.from(this.isDeadLetter ? routes.exchange : routes.chain[0]), key)
      : key;
    const properties = propertiesOf(workload, id, queue);
    this.properties = isAmqp ? encodeProperties(properties) : Buffer.alloc(0);

    const after = (text: string): number => {
      const at = this.properties.lastIndexOf(text);
      return at < 0 ? ABSENT : this.properties.length - at - text.length;
    };
    const { expiration, messageId, timestamp } = properties;
    const isKeyed = this.stride > 1 && exchange !== 'headers';
    this.afterQueueInKey = isKeyed ? (exchange === 'topic' ? lastWord.length : 0) : ABSENT;
    this.afterQueueHeader = after(queueHeaderOf(queue));
    this.afterGroup = after(FIRST_GROUP);
    this.afterMessageId = after(id);
    this.afterPriority =
      workload.priorities > 0 ? encodeProperties({ expiration, messageId, timestamp }).length - FLAGS_BYTES : ABSENT;
  }

  /** `end` is where a copy of `address` ends. */
  stampAddress(bytes: Buffer, end: number, sequence: number): void {
    if (this.hasKeyId) writeHex(bytes, end, SEQUENCE_DIGITS, this.uniqueKeys ? sequence : sequence % this.strands);
    if (this.afterQueueInKey !== ABSENT) this.stampQueue(bytes, end - this.afterQueueInKey, sequence);
  }

  /** `end` is where a copy of `properties` ends. */
  stampProperties(bytes: Buffer, end: number, sequence: number): void {
    if (this.afterMessageId !== ABSENT) writeHex(bytes, end - this.afterMessageId, SEQUENCE_DIGITS, sequence);
    if (this.afterQueueHeader !== ABSENT) this.stampQueue(bytes, end - this.afterQueueHeader, sequence);
    if (this.afterGroup !== ABSENT) writeHex(bytes, end - this.afterGroup, INDEX_DIGITS, sequence % this.strands);
    if (this.afterPriority !== ABSENT) bytes[end - this.afterPriority - 1] = 1 + (sequence % this.strands);
  }

  /** A reply's address is the broker's choice. */
  hasAddress(arrived: Buffer, sequence: number): boolean {
    this.stampAddress(this.address, this.address.length, sequence);
    return this.isReply || arrived.equals(this.address);
  }

  /** A broker may add properties and headers, and reorder headers. */
  hasProperties(arrived: Buffer, sequence: number): boolean {
    this.stampProperties(this.properties, this.properties.length, sequence);
    if (arrived.equals(this.properties)) return !this.isDeadLetter;
    const kept = entriesOf(arrived);
    if (this.isDeadLetter && !kept.has('x-death')) return false;
    return [...entriesOf(this.properties)].every(
      ([key, value]) => REWRITTEN.includes(key) || isDeepStrictEqual(kept.get(key), value),
    );
  }

  private stampQueue(bytes: Buffer, end: number, sequence: number): void {
    writeHex(bytes, end, INDEX_DIGITS, this.routes.queueOf(this.publisher, sequence % this.stride));
  }
}

/** What a headers exchange's binding asks for: one header that every message has, and one that names the queue. */
export function headersMatching(queue: number): FieldTable {
  return new Map([plainHeader(0), ['queue', textField(queueHeaderOf(queue))]]);
}

function propertiesOf(workload: Workload, id: string, queue: number): Properties {
  const headers: FieldTable = new Map(Array.from({ length: workload.headers }, (_, n) => plainHeader(n)));
  if (workload.exchange === 'headers') for (const [name, value] of headersMatching(queue)) headers.set(name, value);
  if (workload.groups > 0) headers.set('x-group-id', textField(FIRST_GROUP));
  if (workload.delay > 0) headers.set('x-delay', { type: 'I', value: workload.delay });
  return {
    headers: headers.size > 0 ? headers : undefined,
    deliveryMode: workload.persistent ? 2 : undefined,
    priority: workload.priorities > 0 ? 1 : undefined,
    replyTo: workload.reply ? Buffer.from(REPLY_TO) : undefined,
    expiration: workload.ttl > 0 && !workload.dead_letter ? Buffer.from(String(workload.ttl)) : undefined,
    ...(workload.headers > 0 && { messageId: Buffer.from(id), timestamp: TIMESTAMP }),
  };
}

function entriesOf(encoded: Buffer): Map<string, unknown> {
  const { headers = [], ...others } = decodeProperties(encoded, 0, encoded.length);
  return new Map<string, unknown>([...Object.entries(others), ...headers]);
}
