import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that any part of the page may set or watch. */
export class Cell<T> {
  private readonly watchers = new Set<() => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set value(next: T) {
    if (next === this.current) return;
    this.current = next;
    for (const watcher of [...this.watchers]) watcher();
  }

  /** Gives the function that ends the watch. */
  watch(watcher: () => void): () => void {
    this.watchers.add(watcher);
    return () => void this.watchers.delete(watcher);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, setSeen] = useState(cell.value);
  useLayoutEffect(() => {
    setSeen(cell.value);
    return cell.watch(() => setSeen(cell.value));
  }, [cell]);
  return cell.value;
}

/** A cell that outlives a reload. */
export function storedCell<T>(storage: Storage, key: string): Cell<T | undefined> {
  const stored = storage.getItem(key);
  const cell = new Cell<T | undefined>(stored === null ? undefined : JSON.parse(stored));
  cell.watch(() =>
    cell.value === undefined ? storage.removeItem(key) : storage.setItem(key, JSON.stringify(cell.value)),
  );
  return cell;
}
