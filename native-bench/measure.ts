import type { Plan } from './options.ts';
import { startLeveretFor, startLinkedPair } from './own-leveret.ts';
import { LINKED, type Row } from './report/summary.ts';
import { type Broker, runRounds } from './rounds.ts';
import { rowNames, scaled, type Workload } from './workload.ts';

/** Runs the plan's workloads, and starts and stops its Leverets. Gives what went wrong as those ended. */
export async function measure(plan: Plan, save: (rows: Row[]) => void, signal: AbortSignal): Promise<string[]> {
  const { workloads, schedule, brokers, serveFlags, scale } = plan;
  const badExits: (string | undefined)[] = [];

  const withLeverets = async (needs: Workload[], job: (started: Broker[]) => Promise<void>): Promise<void> => {
    const stops: (() => Promise<string | undefined>)[] = [];
    const started: Broker[] = [];
    try {
      for (const [name, flags] of Object.entries(serveFlags)) {
        const { endpoints, workers, stop } = await startLeveretFor(needs, flags, schedule.timeoutMs);
        stops.push(stop);
        started.push(...endpoints.map((endpoint) => ({ name, endpoint, workers, temporary: true })));
      }
      await job(started);
    } finally {
      badExits.push(...(await Promise.all(stops.map((stop) => stop()))));
    }
  };

  const run = async (workload: Workload, started: Broker[]): Promise<Row[]> => {
    if (!workload.link) return runRounds(workload, [...started, ...brokers], schedule, signal);
    const { endpoint, upstream, stop } = await startLinkedPair(Object.values(serveFlags)[0], schedule.timeoutMs);
    const pair: Broker = { name: LINKED, endpoint, upstream, temporary: true };
    return runRounds(workload, [...started, pair], schedule, signal).finally(async () => badExits.push(await stop()));
  };

  /** On fresh Leverets, so that their memory is this workload's alone. */
  const runAtScale = (usual: Workload, factor: number): Promise<void> => {
    const workload = factor === 1 ? usual : scaled(usual, factor);
    return withLeverets([workload], async (started) => {
      const rows = await run(workload, started);
      save(rows.map((row, index) => ({ ...row, scale: { of: rowNames(usual)[index], factor } })));
    });
  };

  if (scale) {
    for (const workload of workloads)
      for (const factor of [1, scale]) if (!signal.aborted) await runAtScale(workload, factor);
  } else {
    await withLeverets(workloads, async (started) => {
      for (const workload of workloads) if (!signal.aborted) save(await run(workload, started));
    });
  }
  return badExits.filter((exit) => exit !== undefined);
}
