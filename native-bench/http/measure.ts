import autocannon from 'autocannon';
import { cpuSeconds, listeningPid } from '../process-usage.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import { headersOf, type Target, type Workload } from './workloads.ts';

const STIR_MS = 100;

export interface Measurement {
  readonly perSecond: number;
  /** Undefined unless the broker is on this machine. */
  readonly perCpuSecond: number | undefined;
  readonly p99Ms: number;
  readonly answerBytes: number;
  readonly generatorCores: number;
}

/** Throws if any request fails or gets a wrong answer. */
export async function measure(
  target: Target,
  workload: Workload,
  vhost: string,
  seconds: number,
): Promise<Measurement> {
  const { hostname: host, port, origin } = target.url;
  const pid = listeningPid({ host, port: Number(port) } as Endpoint);
  const [brokerBefore, ownBefore] = [cpuSeconds(pid), process.cpuUsage()];
  const stirs: unknown[] = [];
  const stirring = setInterval(() => stirs.push(workload.stir?.(target, vhost)), STIR_MS);
  const result = await autocannon({
    url: `${origin}/api/${workload.path(vhost)}`,
    method: workload.method,
    headers: headersOf(target),
    body: workload.body,
    connections: workload.connections,
    duration: seconds,
    verifyBody: (body) => workload.accepts(String(body)),
  });
  clearInterval(stirring);
  await Promise.all(stirs);
  const [brokerAfter, own] = [cpuSeconds(pid), process.cpuUsage(ownBefore)];
  const count = result['2xx'];
  const failedCount = result.errors + result.non2xx + result.mismatches;
  if (failedCount > 0 || count === 0)
    throw new Error(`${workload.name} on ${target.name}: ${failedCount} requests failed, and ${count} were answered`);
  return {
    perSecond: count / result.duration,
    perCpuSecond:
      brokerBefore === undefined || brokerAfter === undefined ? undefined : count / (brokerAfter - brokerBefore),
    p99Ms: result.latency.p99,
    answerBytes: result.throughput.total / count,
    generatorCores: (own.user + own.system) / 1e6 / result.duration,
  };
}
