import type { SubscriptionsFact } from '../../catalog/network/facts.ts';
import { Glob } from '../glob.ts';
import { PatternIndex } from '../pattern-index.ts';

/**
 * Stands for a channel between brokers. It has 30 bits, so that a Map takes it without boxing. A collision just sends a
 * message to a broker that drops it.
 */
export function hashOf(bytes: Uint8Array, start: number, end: number, isShard: boolean): number {
  let hash = isShard ? 0x2545f491 : 0x4b1d3c27;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
  return (hash ^ (hash >>> 15)) & 0x3fffffff;
}

interface RemotePattern {
  readonly glob: Glob;
  pageCount: number;
}

/** What another broker's clients have subscribed to. Several of its pages may have the same name. */
export class Demand {
  private readonly pageCounts = new Map<number, number>();
  private readonly patterns = new Map<string, RemotePattern>();
  private index: PatternIndex<RemotePattern> | undefined;
  private readonly found: RemotePattern[] = [];

  get isEmpty(): boolean {
    return this.pageCounts.size + this.patterns.size === 0;
  }

  count(page: SubscriptionsFact, step: 1 | -1): void {
    for (const hash of page.channels) {
      const pageCount = (this.pageCounts.get(hash) ?? 0) + step;
      if (pageCount > 0) this.pageCounts.set(hash, pageCount);
      else this.pageCounts.delete(hash);
    }
    for (const name of page.patterns) this.countPattern(name, step);
  }

  hasChannel(hash: number): boolean {
    return this.pageCounts.has(hash);
  }

  hasPatternFor(bytes: Buffer, start: number, end: number): boolean {
    if (this.patterns.size === 0) return false;
    this.found.length = 0;
    this.index?.match(bytes, start, end, this.found);
    return this.found.length > 0;
  }

  private countPattern(name: string, step: 1 | -1): void {
    const pattern = this.patterns.get(name) ?? { glob: new Glob(Buffer.from(name, 'latin1')), pageCount: 0 };
    this.index ??= new PatternIndex();
    pattern.pageCount += step;
    if (pattern.pageCount > 0) {
      this.patterns.set(name, pattern);
      this.index.add(pattern);
    } else {
      this.patterns.delete(name);
      this.index.remove(pattern);
    }
  }
}
