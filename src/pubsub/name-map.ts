/** A longer name is not worth keeping once it has gone. */
const MAX_KEPT_NAME_BYTES = 1024;

/**
 * A map for names that come and go. A large Map slows down in proportion to its size when one key is deleted and set
 * again and again, so a deleted name keeps its place until half of all places are empty.
 */
export class NameMap<V extends object> {
  size = 0;
  private readonly places = new Map<string, V | undefined>();

  get(name: string): V | undefined {
    return this.places.get(name);
  }

  has(name: string): boolean {
    return this.get(name) !== undefined;
  }

  set(name: string, value: V): void {
    if (!this.has(name)) this.size++;
    this.places.set(name, value);
  }

  delete(name: string): void {
    if (!this.has(name)) return;
    this.size--;
    if (name.length > MAX_KEPT_NAME_BYTES) this.places.delete(name);
    else this.places.set(name, undefined);
    if (this.places.size <= 2 * this.size) return;
    for (const [key, value] of this.places) if (value === undefined) this.places.delete(key);
  }

  *keys(): Generator<string> {
    for (const [name, value] of this.places) if (value !== undefined) yield name;
  }

  *values(): Generator<V> {
    for (const value of this.places.values()) if (value !== undefined) yield value;
  }
}
