import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { Run, type Timing } from './run.ts';
import { STANDARD_WORKLOADS } from './standard-workloads.ts';
import type { Endpoint } from './wire/endpoint.ts';
import { parseWorkload } from './workload.ts';

interface Orders {
  readonly neighbour: string;
  readonly endpoint: Endpoint;
  readonly timing: Timing;
}

/**
 * Runs a standard workload, with all its checks, for as long as `job` takes, and gives its deliveries a second. It has
 * a thread of its own, so that the job's messages do not wait for it in the generator.
 */
export async function besideNeighbour<T>(orders: Orders, job: () => Promise<T>): Promise<[T, number]> {
  const thread = new Worker(new URL(import.meta.url), { workerData: orders });
  await once(thread, 'message');
  const finished = once(thread, 'message');
  const [outcome, load] = await Promise.allSettled([job().finally(() => thread.postMessage('finish')), finished]);
  if (outcome.status === 'rejected') throw outcome.reason;
  if (load.status === 'rejected') throw new Error(`${orders.neighbour}, beside it: ${load.reason.message}`);
  return [outcome.value, load.value[0]];
}

async function runNeighbour({ neighbour, endpoint, timing }: Orders): Promise<void> {
  let hasBegun = false;
  const onStatus = (_phase: string, perSecond?: number): void => {
    if (hasBegun || !perSecond) return;
    hasBegun = true;
    parentPort?.postMessage('begun');
  };
  const workload = parseWorkload(neighbour, STANDARD_WORKLOADS[neighbour]);
  const run = new Run(
    workload,
    endpoint,
    { ...timing, warmupMs: 0, measureMs: Infinity },
    { onStatus, onLeftBehind() {} },
  );
  parentPort?.once('message', () => run.finishEarly());
  const [figures] = await run.perform(new AbortController().signal);
  parentPort?.postMessage(figures.deliveriesPerSecond);
}

if (!isMainThread && workerData?.neighbour) await runNeighbour(workerData);
