/**
 * The most that one publish may cost, with all its deliveries. Each is the count plus a margin: a half for the heap,
 * which depends on what the optimiser inlines, and up to a fifth for the others. Heap bytes include the simulation's own.
 * With SHOW_COSTS=1, the test prints the counts.
 */
export const BUDGETS = {
  'one-16': { heapBytes: 40, socketWrites: 0.0015, ringRecords: 0.005, logBytes: 0 },
  'one-1k': { heapBytes: 180, bodyCopies: 2.7, socketWrites: 0.015, ringRecords: 0.058, logBytes: 0 },
  'one-64k': { heapBytes: 9200, bodyCopies: 2.3, socketWrites: 0.33, ringRecords: 3.1, logBytes: 0 },
  'durable-1k': { heapBytes: 310, bodyCopies: 2.7, socketWrites: 0.018, ringRecords: 0.06, logBytes: 1200 },
  'durable-sync': { heapBytes: 11000, bodyCopies: 2.4, socketWrites: 2.4, ringRecords: 5.1, logBytes: 1200 },
  'work-queue': { heapBytes: 150, bodyCopies: 2.3, socketWrites: 0.032, ringRecords: 0.053, logBytes: 0 },
  'fanout-100': { heapBytes: 1700, bodyCopies: 3.3, socketWrites: 0.91, ringRecords: 0.56, logBytes: 0 },
  'fanout-100-16k': { heapBytes: 110000, bodyCopies: 1.2, socketWrites: 40, ringRecords: 24, logBytes: 0 },
  'fanout-durable': { heapBytes: 5600, bodyCopies: 3.4, socketWrites: 3.2, ringRecords: 2.7, logBytes: 2300 },
  'topic-1000': { heapBytes: 660, bodyCopies: 2.6, socketWrites: 0.79, ringRecords: 0.023, logBytes: 0 },
  properties: { heapBytes: 140, bodyCopies: 3, socketWrites: 0.016, ringRecords: 0.045, logBytes: 0 },
  'pubsub-100': { heapBytes: 770, bodyCopies: 3.3, socketWrites: 0.92, ringRecords: 0.055, logBytes: 0 },
};

/** The workload on which each check is shown to fail. */
export const WASTED_ON = {
  heapBytes: 'one-16',
  socketWrites: 'one-16',
  ringRecords: 'one-16',
  logBytes: 'durable-1k',
  bodyCopies: 'durable-1k',
};
