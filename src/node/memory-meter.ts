import { getHeapStatistics } from 'node:v8';
import type { MemoryGauge } from '../shared-memory/memory-gauge.ts';
import { collectGarbage } from './collect-garbage.ts';

/** Large buffers come faster than the regular measurements, so this much of them brings one forward. */
const MEASURE_EVERY_BYTES = 8 * 1024 * 1024;
/** A forced collection is followed by a rest of this many times its CPU time, which a busy machine does not stretch. */
const REST_FACTOR = 10;
/** The engine ends a thread whose heap reaches its limit, which a large budget may be above. */
const HEAP_SHARE = 0.75;

/** Measures one thread's heap and buffers for the gauge. */
export class MemoryMeter {
  /** Bytes received for very large messages that are not whole yet, which the engine's own figures leave out. */
  private gatheredBytes = 0;
  private unmeasuredBytes = 0;
  private shortagesSeen = 0;
  private restsUntilMs = 0;

  constructor(private readonly gauge: MemoryGauge) {}

  get isAlarmed(): boolean {
    return this.gauge.isAlarmed;
  }

  /** Counts shared memory that has been filled or, if negative, handed on. */
  gathered(sizeBytes: number): void {
    this.gatheredBytes += sizeBytes;
    this.count(Math.abs(sizeBytes));
  }

  claim(sizeBytes: number): boolean {
    return this.gauge.claim(sizeBytes, false);
  }

  release(sizeBytes: number): void {
    // The room is given up only once the resident size shows what it was used for.
    this.count(sizeBytes);
    this.gauge.release(sizeBytes);
  }

  mayLoad(sizeBytes: number): boolean {
    const isGranted = this.gauge.claim(sizeBytes, true);
    if (isGranted) setImmediate(() => this.release(sizeBytes));
    return isGranted;
  }

  /** Called regularly. */
  measure(): void {
    // While clients wait for memory little is allocated, so garbage would otherwise keep them waiting.
    const isShort = this.gauge.isAlarmed || this.gauge.shortages !== this.shortagesSeen;
    if (isShort && performance.now() >= this.restsUntilMs) this.collectGarbage();
    this.report();
  }

  private count(sizeBytes: number): void {
    this.unmeasuredBytes += sizeBytes;
    if (this.unmeasuredBytes >= MEASURE_EVERY_BYTES) this.report();
  }

  private report(): void {
    const heap = getHeapStatistics();
    const isHeapFull = heap.used_heap_size > heap.heap_size_limit * HEAP_SHARE;
    const usedBytes = heap.total_physical_size + heap.external_memory + this.gatheredBytes;
    this.unmeasuredBytes = 0;
    this.gauge.report(isHeapFull ? this.gauge.budgetBytes : usedBytes, process.memoryUsage.rss());
  }

  private collectGarbage(): void {
    const before = process.threadCpuUsage();
    this.shortagesSeen = this.gauge.shortages;
    collectGarbage();
    const { user, system } = process.threadCpuUsage(before);
    this.restsUntilMs = performance.now() + ((user + system) / 1000) * REST_FACTOR;
  }
}
