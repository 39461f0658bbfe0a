import { getHeapStatistics } from 'node:v8';
import type { Partition } from '../../queue/partition.ts';
import { type Counters, Total } from '../../shared-memory/counters.ts';
import { Ring } from '../../shared-memory/ring.ts';
import type { Log } from '../../storage/log.ts';

/** Returns a function to be called regularly, which puts the state of this thread, its logs and its rings on show. */
export function watchVitals(
  { totals }: Counters,
  partitions: readonly Partition[],
  inRings: readonly SharedArrayBuffer[],
): () => void {
  const rings = inRings.map((memory) => new Ring(memory, undefined));
  const overLogs = (figure: (log: Log) => number): number =>
    partitions.reduce((sum, { store }) => sum + figure(store.log), 0);
  return () => {
    totals[Total.busyMs] = performance.eventLoopUtilization().active;
    totals[Total.heapBytes] = getHeapStatistics().used_heap_size;
    totals[Total.ringBytes] = rings.reduce((sum, ring) => sum + ring.readableWords * Int32Array.BYTES_PER_ELEMENT, 0);
    totals[Total.syncs] = overLogs((log) => log.syncCount);
    totals[Total.syncMs] = overLogs((log) => log.syncMs);
    totals[Total.syncedBytes] = overLogs((log) => log.syncedBytes);
  };
}
