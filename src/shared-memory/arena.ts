import { KiB } from '../config/units.ts';
import { LooseRegion, Region } from './region.ts';

/** What a thread needs to join an arena. */
export interface ArenaMemory {
  readonly slabs: SharedArrayBuffer;
  /** One pin count for each slab, then the number of free slabs. */
  readonly counts: SharedArrayBuffer;
  readonly slabBytes: number;
}

const MIN_SLAB_BYTES = 320 * KiB;
/** Room for a 1 MiB body and its properties. */
const MAX_SLAB_BYTES = 1088 * KiB;
const SLABS_PER_WORKER = 56;
/** Publishers leave this share of the slabs free, so that a backlog can always be read back. */
const RESERVED_SHARE = 0.15;

export function createArena(sizeBytes: number, workerCount: number): ArenaMemory {
  const evenBytes = Math.floor(sizeBytes / workerCount / SLABS_PER_WORKER / KiB) * KiB;
  const slabBytes = Math.min(MAX_SLAB_BYTES, Math.max(MIN_SLAB_BYTES, evenBytes));
  const slabCount = Math.floor(sizeBytes / slabBytes);
  const counts = new SharedArrayBuffer((slabCount + 1) * Int32Array.BYTES_PER_ELEMENT);
  new Int32Array(counts)[slabCount] = slabCount;
  return { slabs: new SharedArrayBuffer(slabCount * slabBytes), counts, slabBytes };
}

/**
 * One thread's view of the memory where messages rest. A slab is filled by one thread, read by any, and reused once
 * its pin count is zero. Whoever passes on a message's offset pins the slab for the receiver first.
 */
export class Arena {
  readonly region: Region;
  readonly slabBytes: number;
  readonly slabCount: number;
  /** Where the latest allocation lies: in the arena, or in a loose region. */
  allocated: Region;
  private readonly counts: Int32Array;
  private readonly reservedSlabs: number;
  private filling = -1;
  private next = 0;
  private limit = 0;
  private wasTight = false;
  private readonly unpinAtEndOfTurn: number[] = [];

  constructor(memory: ArenaMemory) {
    this.region = this.allocated = new Region(Buffer.from(memory.slabs));
    this.counts = new Int32Array(memory.counts);
    this.slabBytes = memory.slabBytes;
    this.slabCount = this.counts.length - 1;
    this.reservedSlabs = Math.ceil(this.slabCount * RESERVED_SHARE);
  }

  get freeSlabs(): number {
    return Atomics.load(this.counts, this.slabCount);
  }

  /** True while publishers must wait. It can only become so when this thread takes a slab. */
  get isTight(): boolean {
    if (this.wasTight) this.wasTight = this.freeSlabs <= this.reservedSlabs;
    return this.wasTight;
  }

  /** An offset into `allocated`, which stays valid until `endTurn`. It never fails. */
  allocate(sizeBytes: number): number {
    if (sizeBytes > this.limit - this.next && (sizeBytes > this.slabBytes || !this.takeSlab())) {
      this.allocated = new LooseRegion(new SharedArrayBuffer(sizeBytes));
      return 0;
    }
    this.allocated = this.region;
    const offset = this.next;
    this.next = offset + sizeBytes;
    return offset;
  }

  slabOf(offset: number): number {
    return (offset / this.slabBytes) | 0;
  }

  /** The caller must already be sure that the slab is pinned. */
  pin(slab: number): void {
    Atomics.add(this.counts, slab, 1);
  }

  unpin(slab: number): void {
    const before = Atomics.sub(this.counts, slab, 1);
    if (before === 1) Atomics.add(this.counts, this.slabCount, 1);
    else if (before < 1) throw new Error(`slab ${slab} was unpinned more often than pinned`);
  }

  unpinLater(slab: number): void {
    this.unpinAtEndOfTurn.push(slab);
  }

  /** Called once nothing on this thread holds an offset without a pin of its own. */
  endTurn(): void {
    this.allocated = this.region;
    while (this.unpinAtEndOfTurn.length > 0) this.unpin(this.unpinAtEndOfTurn.pop() as number);
  }

  /** The lowest free slab, so that a broker that keeps up touches little memory. */
  private takeSlab(): boolean {
    for (let slab = 0; slab < this.slabCount; slab++) {
      if (this.counts[slab] !== 0 || Atomics.compareExchange(this.counts, slab, 0, 1) !== 0) continue;
      this.wasTight = Atomics.sub(this.counts, this.slabCount, 1) - 1 <= this.reservedSlabs;
      if (this.filling >= 0) this.unpinLater(this.filling);
      this.filling = slab;
      this.next = slab * this.slabBytes;
      this.limit = this.next + this.slabBytes;
      return true;
    }
    this.wasTight = true;
    return false;
  }
}
