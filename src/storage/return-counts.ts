/** How many consecutive message numbers share a block. */
const BLOCK_SIZE = 1024;

const blockOf = (seq: number): number => Math.floor(seq / BLOCK_SIZE);
const placeOf = (seqOrEntry: number): number => seqOrEntry & (BLOCK_SIZE - 1);

/** The index of the first entry whose place is `place` or later. */
function search(entries: number[], place: number): number {
  if (placeOf(entries[entries.length - 1]) < place) return entries.length;
  let low = 0;
  for (let high = entries.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (placeOf(entries[middle]) < place) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * How often each message has come back to a queue. A block is an array with one number for each message that has a
 * count, made of the count and the message's place in the block, and ordered by place.
 */
export class ReturnCounts {
  private readonly blocks = new Map<number, number[]>();

  get isEmpty(): boolean {
    return this.blocks.size === 0;
  }

  get(seq: number): number {
    const entries = this.blocks.get(blockOf(seq));
    if (entries === undefined) return 0;
    const place = placeOf(seq);
    const index = search(entries, place);
    return index < entries.length && placeOf(entries[index]) === place ? (entries[index] - place) / BLOCK_SIZE : 0;
  }

  set(seq: number, count: number): void {
    const place = placeOf(seq);
    const entry = count * BLOCK_SIZE + place;
    const entries = this.blocks.get(blockOf(seq));
    if (entries === undefined) {
      this.blocks.set(blockOf(seq), [entry]);
      return;
    }
    const index = search(entries, place);
    if (index === entries.length || placeOf(entries[index]) === place) entries[index] = entry;
    else entries.splice(index, 0, entry);
  }

  forget(seq: number, count: number): void {
    for (let block = blockOf(seq); block * BLOCK_SIZE < seq + count && !this.isEmpty; block++) {
      const entries = this.blocks.get(block);
      if (entries === undefined) continue;
      const start = search(entries, seq - block * BLOCK_SIZE);
      const end = search(entries, seq + count - block * BLOCK_SIZE);
      if (end - start === entries.length) this.blocks.delete(block);
      else if (end > start) entries.splice(start, end - start);
    }
  }

  /** Visits those of these messages that have a count, in order. */
  forEachIn(seq: number, count: number, visit: (seq: number, count: number) => void): void {
    for (let block = blockOf(seq); block * BLOCK_SIZE < seq + count; block++) {
      const entries = this.blocks.get(block);
      if (entries === undefined) continue;
      const firstSeq = block * BLOCK_SIZE;
      const end = search(entries, seq + count - firstSeq);
      for (let index = search(entries, seq - firstSeq); index < end; index++) {
        visit(firstSeq + placeOf(entries[index]), Math.floor(entries[index] / BLOCK_SIZE));
      }
    }
  }
}
