/**
 * One worker's counters: its totals, and a row for each of its queues. Only that worker writes them, with plain stores
 * that cost what a field would, and any thread may read them. The memory grows with the queues and never moves.
 */

function numbered<const Name extends string>(names: readonly Name[]): { readonly [N in Name]: number } {
  return Object.fromEntries(names.map((name, index) => [name, index])) as { [N in Name]: number };
}

/** What queues have done. These come first in a queue's row and in the totals alike. */
const FLOWS = [
  'enqueued',
  'delivered',
  'deliveredNoAck',
  'got',
  'gotNoAck',
  'gotEmpty',
  'acked',
  'redelivered',
  'deadLettered',
] as const;
export type Flow = (typeof FLOWS)[number];

/** `held` are those that wait out a delay. `readyBytes` is NaN unless a byte limit needs it. */
const QUEUE_LEVELS = ['ready', 'unacked', 'held', 'consumers', 'readyBytes', 'state', 'id'] as const;

/** Where published bodies are counted, each under the first bound that it fits. The bounds are RabbitMQ's. */
export const SIZE_BUCKETS = [
  ['upTo100B', 100],
  ['upTo1kB', 1e3],
  ['upTo10kB', 1e4],
  ['upTo100kB', 1e5],
  ['upTo1MB', 1e6],
  ['upTo10MB', 1e7],
  ['upTo50MB', 5e7],
  ['upTo100MB', 1e8],
  ['above100MB', Infinity],
] as const;

const WORKER_COUNTS = [
  ...SIZE_BUCKETS.map(([name]) => name),
  'bodyBytes',
  'received',
  'receivedConfirm',
  'confirmed',
  'unroutableDropped',
  'unroutableReturned',
  'deadRejected',
  'deadExpired',
  'deadMaxlen',
  'deadDeliveryLimit',
  'connectionsOpened',
  'connectionsClosed',
  'channelsOpened',
  'channelsClosed',
  'queuesDeclared',
  'queuesCreated',
  'queuesDeleted',
  'bytesIn',
  'bytesOut',
  'syncs',
  'syncMs',
  'syncedBytes',
  'busyMs',
  'pubsubPublished',
  'pubsubDelivered',
  'pubsubToBrokers',
  'pubsubFromBrokers',
  'subscribersCutOff',
  'redisConnectionsOpened',
  'redisConnectionsClosed',
] as const;

/** `publishers` are the open channels that have published. `ringBytes` are records that wait for this worker. */
const WORKER_LEVELS = [
  'publishers',
  'unconfirmed',
  'ringBytes',
  'heapBytes',
  'subscriptions',
  'slowSubscribers',
] as const;

export const TOTAL_NAMES = [...FLOWS, ...WORKER_COUNTS, ...WORKER_LEVELS] as const;
export type TotalName = (typeof TOTAL_NAMES)[number];

/** Where each figure is in a queue's row, and among the totals. */
export const InRow = numbered([...FLOWS, ...QUEUE_LEVELS]);
export const Total = numbered(TOTAL_NAMES);
export const FLOW_COUNT = FLOWS.length;
export const ROW_FIELDS = FLOWS.length + QUEUE_LEVELS.length;

export const RowState = { FREE: 0, RUNNING: 1, STOPPED: 2, HIDDEN: 3 } as const;
export type RowState = (typeof RowState)[keyof typeof RowState];

/** After the totals: how many rows have ever been in use, and a number that changes whenever one is given out. */
export const ROW_COUNT = TOTAL_NAMES.length;
export const ROW_VERSION = ROW_COUNT + 1;
export const HEADER_FIELDS = ROW_VERSION + 1;

const FIELD_BYTES = Float64Array.BYTES_PER_ELEMENT;
const ROWS_PER_CHUNK = 1024;
/** Only address space is reserved for them. It is more queues than a worker's heap has room for. */
const MAX_ROWS = 4 * 1024 * 1024;

const bytesFor = (rowCount: number): number => (HEADER_FIELDS + rowCount * ROW_FIELDS) * FIELD_BYTES;

export const createCounters = (): SharedArrayBuffer =>
  new SharedArrayBuffer(bytesFor(0), { maxByteLength: bytesFor(MAX_ROWS) });

/** A queue's row. What flows through a hidden queue is left out of the totals. */
export class QueueRow {
  constructor(
    readonly number: number,
    private fields: Float64Array,
    private at: number,
    private readonly totals: Float64Array,
  ) {}

  get(field: number): number {
    return this.fields[this.at + field];
  }

  set(level: number, value: number): void {
    this.fields[this.at + level] = value;
  }

  adjust(level: number, change: number): void {
    this.fields[this.at + level] += change;
  }

  count(flow: number, count: number): void {
    this.fields[this.at + flow] += count;
    this.totals[flow] += count;
  }

  countTotal(total: number, count: number): void {
    this.totals[total] += count;
  }

  /** A deleted queue still finishes its messages, by when the row may be another's. */
  detach(): void {
    this.set(InRow.state, RowState.FREE);
    this.fields = NOWHERE;
    this.at = 0;
  }
}

const NOWHERE = new Float64Array(HEADER_FIELDS);

/** The writing end. */
export class Counters {
  /** Indexed by `Total`. */
  readonly totals: Float64Array;
  /** Views of a fixed length, which V8 indexes as fast as any array. */
  private readonly chunks: Float64Array[] = [];
  private readonly free: number[] = [];

  constructor(private readonly memory: SharedArrayBuffer = createCounters()) {
    this.totals = new Float64Array(memory, 0, HEADER_FIELDS);
  }

  addQueue(id: number, isHidden: boolean): QueueRow {
    const number = this.free.pop() ?? this.addRow();
    const fields = this.chunks[Math.floor(number / ROWS_PER_CHUNK)];
    const at = (number % ROWS_PER_CHUNK) * ROW_FIELDS;
    fields.fill(0, at, at + ROW_FIELDS);
    const row = new QueueRow(number, fields, at, isHidden ? NOWHERE : this.totals);
    row.set(InRow.readyBytes, Number.NaN);
    row.set(InRow.id, id);
    row.set(InRow.state, isHidden ? RowState.HIDDEN : RowState.RUNNING);
    this.totals[ROW_VERSION]++;
    return row;
  }

  removeQueue(row: QueueRow): void {
    row.detach();
    this.free.push(row.number);
  }

  private addRow(): number {
    const number = this.totals[ROW_COUNT];
    if (number % ROWS_PER_CHUNK === 0) {
      this.memory.grow(bytesFor(number + ROWS_PER_CHUNK));
      this.chunks.push(new Float64Array(this.memory, bytesFor(number), ROWS_PER_CHUNK * ROW_FIELDS));
    }
    this.totals[ROW_COUNT]++;
    return number;
  }
}
