import { AmqpError } from '../codec/errors.ts';

const EMPTY: Float64Array = new Float64Array(0);
/** The deliveries in a block, one for each bit of a small integer. */
const BLOCK_SIZE = 30;
/** The numbers that a block has. */
const TAG = 0;
const SEQ = 1;
const BITS = 2;
const FIELDS = 3;

export const unknownTag = (tag: number): AmqpError =>
  new AmqpError('PRECONDITION_FAILED', `unknown delivery tag ${tag}`);

/** Gets the deliveries that are taken out, as runs of consecutive messages of one holder. */
export type TakeRun<H> = (holder: H, seq: number, count: number) => void;

const lowestBit = (bits: number): number => 31 - Math.clz32(bits & -bits);
const lowBits = (count: number): number => (1 << count) - 1;

/**
 * A channel's unacknowledged deliveries, in the order of their tags. Consecutive messages of one holder share a block,
 * with a bit for each that is still out. Empty blocks are squeezed out when the arrays fill, so a delivery that is
 * never acked does not make them grow.
 */
export class Unacked<H> {
  size = 0;
  private blocks = EMPTY;
  private holders: (H | undefined)[] = [];
  /** The block at `start` is not empty. */
  private start = 0;
  private end = 0;
  /** How many deliveries the last block has been given. */
  private lastCount = 0;
  /** Where the latest look-up ended. Acks mostly come in order. */
  private hint = 0;

  /** The memory that it has, at eight bytes for each number and holder. */
  get sizeBytes(): number {
    return this.holders.length * (FIELDS + 1) * 8;
  }

  get oldestTag(): number {
    return this.blocks[this.start * FIELDS + TAG] + lowestBit(this.blocks[this.start * FIELDS + BITS]);
  }

  get oldestHolder(): H | undefined {
    return this.size > 0 ? this.holders[this.start] : undefined;
  }

  add(firstTag: number, seq: number, count: number, holder: H): void {
    for (let done = 0; done < count;) {
      if (!this.continues(firstTag + done, seq + done, holder)) this.addBlock(firstTag + done, seq + done, holder);
      const step = Math.min(count - done, BLOCK_SIZE - this.lastCount);
      this.blocks[(this.end - 1) * FIELDS + BITS] += lowBits(step) << this.lastCount;
      this.lastCount += step;
      this.size += step;
      done += step;
    }
  }

  has(tag: number): boolean {
    return this.blockOf(tag) >= 0;
  }

  /** Takes out all deliveries up to this one, where tag 0 stands for all. */
  takeThrough(tag: number, takeRun: TakeRun<H>): void {
    const last = tag === 0 ? this.end : this.blockOf(tag);
    if (last < 0) throw unknownTag(tag);
    for (let block = this.start; block < last; block++) this.takeBits(block, -1, takeRun);
    if (tag !== 0) this.takeBits(last, lowBits(tag - this.blocks[last * FIELDS + TAG] + 1), takeRun);
    this.trim();
  }

  /** Takes out `count` deliveries with consecutive tags, as that many single acks would. */
  take(firstTag: number, count: number, takeRun: TakeRun<H>): void {
    for (let tag = firstTag; tag < firstTag + count;) {
      const block = this.blockOf(tag);
      if (block < 0) throw unknownTag(tag);
      const bit = tag - this.blocks[block * FIELDS + TAG];
      const step = Math.min(firstTag + count - tag, lowestBit(~(this.blocks[block * FIELDS + BITS] >> bit)));
      this.takeBits(block, lowBits(step) << bit, takeRun);
      this.trim();
      tag += step;
    }
  }

  forEach(visit: (tag: number, holder: H) => void, throughTag = Infinity): void {
    for (let block = this.start; block < this.end; block++) {
      for (let bits = this.blocks[block * FIELDS + BITS]; bits !== 0; bits &= bits - 1) {
        const tag = this.blocks[block * FIELDS + TAG] + lowestBit(bits);
        if (tag > throughTag) return;
        visit(tag, this.holders[block] as H);
      }
    }
  }

  /** Tells of up to 30 deliveries at a time, with the first of their tags. */
  forEachBlock(visit: (tag: number, count: number, holder: H) => void): void {
    for (let block = this.start; block < this.end; block++) {
      const bits = this.blocks[block * FIELDS + BITS];
      let count = 0;
      for (let rest = bits; rest !== 0; rest &= rest - 1) count++;
      if (count > 0) visit(this.blocks[block * FIELDS + TAG] + lowestBit(bits), count, this.holders[block] as H);
    }
  }

  /** Gives up memory that a burst needed. */
  shrink(): void {
    if (this.holders.length > 16 + this.size * 16) this.repack();
  }

  private trim(): void {
    if (this.size === 0) this.start = this.end = 0;
    else while (this.blocks[this.start * FIELDS + BITS] === 0) this.start++;
  }

  private continues(tag: number, seq: number, holder: H): boolean {
    const { blocks, lastCount } = this;
    const last = this.end - 1;
    if (last < this.start || lastCount === BLOCK_SIZE || this.holders[last] !== holder) return false;
    return blocks[last * FIELDS + TAG] + lastCount === tag && blocks[last * FIELDS + SEQ] + lastCount === seq;
  }

  private addBlock(tag: number, seq: number, holder: H): void {
    if (this.end === this.holders.length) this.repack();
    const at = this.end * FIELDS;
    this.blocks[at + TAG] = tag;
    this.blocks[at + SEQ] = seq;
    this.blocks[at + BITS] = 0;
    this.holders[this.end++] = holder;
    this.lastCount = 0;
  }

  private takeBits(block: number, mask: number, takeRun: TakeRun<H>): void {
    const at = block * FIELDS;
    const holder = this.holders[block] as H;
    let taken = this.blocks[at + BITS] & mask;
    this.blocks[at + BITS] -= taken;
    if (this.blocks[at + BITS] === 0) this.holders[block] = undefined;
    while (taken !== 0) {
      const first = lowestBit(taken);
      const count = lowestBit(~(taken >> first));
      taken &= ~(lowBits(count) << first);
      this.size -= count;
      takeRun(holder, this.blocks[at + SEQ] + first, count);
    }
  }

  /** -1 unless the delivery is out. */
  private blockOf(tag: number): number {
    const { blocks, start, end } = this;
    let block = this.hint;
    if (!this.isBlockFor(block, tag) && !this.isBlockFor(++block, tag)) {
      block = start;
      for (let high = end; high - block > 1;) {
        const middle = (block + high) >>> 1;
        if (blocks[middle * FIELDS + TAG] <= tag) block = middle;
        else high = middle;
      }
      if (!this.isBlockFor(block, tag)) return -1;
    }
    this.hint = block;
    return block;
  }

  private isBlockFor(block: number, tag: number): boolean {
    if (block < this.start || block >= this.end) return false;
    const bit = tag - this.blocks[block * FIELDS + TAG];
    return bit >= 0 && bit < BLOCK_SIZE && (this.blocks[block * FIELDS + BITS] & (1 << bit)) !== 0;
  }

  /** Leaves room for at least one more block, and for as many again as there are. */
  private repack(): void {
    const { blocks, holders, start, end } = this;
    let count = 0;
    for (let block = start; block < end; block++) if (holders[block] !== undefined) count++;
    const capacity = Math.max(4, count * 2);
    if (capacity > holders.length || capacity * 8 < holders.length) {
      this.blocks = new Float64Array(capacity * FIELDS);
      this.holders = new Array<H | undefined>(capacity).fill(undefined);
    }
    this.start = this.end = 0;
    for (let block = start; block < end; block++) {
      const holder = holders[block];
      if (holder === undefined) continue;
      holders[block] = undefined;
      for (let field = 0; field < FIELDS; field++)
        this.blocks[this.end * FIELDS + field] = blocks[block * FIELDS + field];
      this.holders[this.end++] = holder;
    }
    this.lastCount = BLOCK_SIZE;
  }
}
