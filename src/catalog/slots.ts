/** Users and vhosts together. */
export const MAX_SLOT_HOLDERS = 100_000;
export const SLOT_COUNT = 2 ** 17;

/**
 * Numbers the users and vhosts, for counters in shared memory. Replicas agree on the numbers because they apply the same
 * changes. A number is given out again as late as possible, when its last holder's connections have long closed.
 */
export class Slots {
  private readonly taken = new Set<number>();
  private next = 0;

  get isFull(): boolean {
    return this.taken.size >= MAX_SLOT_HOLDERS;
  }

  take(): number {
    do this.next = (this.next + 1) % SLOT_COUNT;
    while (this.taken.has(this.next));
    this.taken.add(this.next);
    return this.next;
  }

  release(slot: number): void {
    this.taken.delete(slot);
  }
}
