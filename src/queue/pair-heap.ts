const EMPTY: Float64Array = new Float64Array(0);

/** A min-heap of pairs of numbers, ordered by key and then by value. */
export class PairHeap {
  size = 0;
  private items = EMPTY;

  get key(): number {
    return this.items[0];
  }

  get value(): number {
    return this.items[1];
  }

  copy(): PairHeap {
    const copy = new PairHeap();
    copy.size = this.size;
    copy.items = this.items.slice(0, this.size * 2);
    return copy;
  }

  push(key: number, value: number): void {
    if (this.size * 2 === this.items.length) this.resize(Math.max(8, Math.ceil(this.size * 1.5)));
    this.raise(this.size++, key, value);
  }

  pop(): void {
    const last = --this.size;
    this.replaceTop(this.items[last * 2], this.items[last * 2 + 1]);
    if (this.items.length > 1024 && this.size * 8 < this.items.length) this.resize(this.size * 2);
  }

  replaceTop(key: number, value: number): void {
    let index = 0;
    for (let child = 1; child < this.size; child = index * 2 + 1) {
      if (child + 1 < this.size && this.precedes(child + 1, this.items[child * 2], this.items[child * 2 + 1])) child++;
      if (!this.precedes(child, key, value)) break;
      this.move(child, index);
      index = child;
    }
    this.set(index, key, value);
  }

  /** Takes out the pair with this value, if there is one. It may look at every pair. */
  remove(value: number): boolean {
    const { items, size } = this;
    let index = 0;
    while (index < size && items[index * 2 + 1] !== value) index++;
    if (index === size) return false;
    this.raise(index, -Infinity, value);
    this.pop();
    return true;
  }

  /** Puts a pair at `start`, or as far above it as it belongs. */
  private raise(start: number, key: number, value: number): void {
    let index = start;
    while (index > 0) {
      const parent = (index - 1) >> 1;
      if (this.precedes(parent, key, value)) break;
      this.move(parent, index);
      index = parent;
    }
    this.set(index, key, value);
  }

  private precedes(index: number, key: number, value: number): boolean {
    const own = this.items[index * 2];
    return own < key || (own === key && this.items[index * 2 + 1] < value);
  }

  private move(from: number, to: number): void {
    this.set(to, this.items[from * 2], this.items[from * 2 + 1]);
  }

  private set(index: number, key: number, value: number): void {
    this.items[index * 2] = key;
    this.items[index * 2 + 1] = value;
  }

  private resize(capacity: number): void {
    const items = new Float64Array(capacity * 2);
    items.set(this.items.subarray(0, this.size * 2));
    this.items = items;
  }
}
