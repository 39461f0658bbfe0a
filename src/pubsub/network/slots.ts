/** Redis Cluster's slots, and how brokers share them. */
import { createHash } from 'node:crypto';

export const SLOT_COUNT = 16384;
/** Slots are dealt out in blocks, which keeps the map that clients fetch short. */
const BLOCK_SLOTS = 64;
const OPEN = 0x7b;
const CLOSE = 0x7d;

/** CRC-16/XMODEM, a byte at a time. */
const CRC_STEPS = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  return crc;
});

function crcOf(bytes: Uint8Array, start: number, end: number): number {
  let crc = 0;
  for (let at = start; at < end; at++) crc = ((crc << 8) & 0xffff) ^ CRC_STEPS[(crc >> 8) ^ bytes[at]];
  return crc;
}

/** Only what lies between a name's first `{` and the next `}` counts, unless that is nothing. */
export function slotOf(bytes: Uint8Array, start: number, end: number): number {
  let open = start;
  while (open < end && bytes[open] !== OPEN) open++;
  let close = open + 1;
  while (close < end && bytes[close] !== CLOSE) close++;
  const hasTag = close < end && close > open + 1;
  return (hasTag ? crcOf(bytes, open + 1, close) : crcOf(bytes, start, end)) % SLOT_COUNT;
}

/** `name` has one character for each byte. */
export const slotOfName = (name: string): number => slotOf(Buffer.from(name, 'latin1'), 0, name.length);

export interface ClusterNode {
  readonly name: string;
  readonly host: string;
  readonly port: number | undefined;
  readonly tlsPort: number | undefined;
}

export interface SlotRange {
  readonly first: number;
  last: number;
  readonly node: ClusterNode;
}

/** Forty hex digits, as clients expect. */
export const idOf = (text: string): string => createHash('sha1').update(text).digest('hex');

function bidsOf({ name }: ClusterNode): Buffer {
  return createHash('shake128', { outputLength: (SLOT_COUNT / BLOCK_SLOTS) * 6 })
    .update(name)
    .digest();
}

/**
 * Each block goes to the broker whose name makes the highest bid for it. So brokers that know the same names agree
 * without talking, a join or a leave moves only that broker's share, and redirects never go round in a circle.
 */
export class SlotMap {
  /** In the order of their names. */
  readonly nodes: readonly ClusterNode[];
  readonly ranges: SlotRange[] = [];
  /** The same on all brokers that have the same map. */
  readonly digest: string;
  private readonly owners: ClusterNode[] = [];

  constructor(
    readonly self: ClusterNode,
    others: readonly ClusterNode[],
  ) {
    this.nodes = [self, ...others].sort((a, b) => (a.name < b.name ? -1 : 1));
    this.digest = idOf(JSON.stringify(this.nodes.map((node) => node.name)));
    const allBids = this.nodes.map(bidsOf);
    for (let first = 0; first < SLOT_COUNT; first += BLOCK_SLOTS) {
      const bids = allBids.map((bytes) => bytes.readUIntLE((first / BLOCK_SLOTS) * 6, 6));
      const node = this.nodes[bids.indexOf(Math.max(...bids))];
      const last = first + BLOCK_SLOTS - 1;
      const previous = this.ranges.at(-1);
      if (previous?.node === node) previous.last = last;
      else this.ranges.push({ first, last, node });
      this.owners.push(node);
    }
  }

  ownerOf(slot: number): ClusterNode {
    return this.owners[(slot / BLOCK_SLOTS) | 0];
  }

  ownsChannel(bytes: Uint8Array, start: number, end: number): boolean {
    return this.nodes.length === 1 || this.ownerOf(slotOf(bytes, start, end)) === this.self;
  }
}
