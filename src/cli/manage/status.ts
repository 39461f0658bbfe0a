import type { Command } from 'commander';
import { ApiError, isBadLogin } from '../../client/api.ts';
import { bytes, count, counted, duration, percent, rate } from '../../client/format.ts';
import { type BrokerNode, type Overview, rateOf } from '../../client/shapes.ts';
import type { WorkerJson } from '../../http/shapes.ts';
import { define } from './command.ts';
import { facts } from './output.ts';

/** Nodes and workers take the monitoring tag. A user without it still gets the rest. */
function noneIfRefused(error: unknown): undefined {
  if (!(error instanceof ApiError && error.status === 401) || isBadLogin(error)) throw error;
}

function describe(overview: Overview, node?: BrokerNode, workers?: WorkerJson[]): string[] {
  const { object_totals: totals, queue_totals: depth } = overview;
  const alarm = (isRaised: boolean) => (isRaised ? ' (ALARM: publishers are blocked)' : '');
  return facts({
    broker: `${overview.node}, ${overview.product_name} ${overview.product_version}`,
    uptime: node && duration(node.uptime),
    listening: overview.listeners?.map(({ protocol, port }) => `${protocol} ${port}`).join(', '),
    messages: `${count(depth?.messages_ready)} ready, ${count(depth?.messages_unacknowledged)} unacked`,
    rates: `${rate(rateOf(overview, 'publish'))} published, ${rate(rateOf(overview, 'deliver_get'))} delivered, ${rate(rateOf(overview, 'ack'))} acked`,
    clients: (['connection', 'channel', 'consumer'] as const)
      .map((noun) => counted(totals[`${noun}s`] ?? 0, noun))
      .join(', '),
    objects: `${counted(totals.queues, 'queue')}, ${counted(totals.exchanges, 'exchange')}`,
    workers: workers?.map(({ load }) => percent(load)).join(', '),
    memory: node && `${bytes(node.mem_used)} of ${bytes(node.mem_limit)}${alarm(node.mem_alarm)}`,
    disk: node && `${bytes(node.disk_free)} free${alarm(node.disk_free_alarm)}`,
  });
}

export function addStatusCommand(program: Command): void {
  define(program, {
    usage: 'status',
    summary: 'show rates, totals, load and alarms',
    examples: ['status', 'leveret status --json | jq .overview.queue_totals.messages'],
    async run({ api }) {
      const overview = await api.get<Overview>('overview');
      const nodes = await api.get<BrokerNode[]>('nodes').catch(noneIfRefused);
      const node = nodes?.find(({ name }) => name === overview.node);
      const workers = await api.find<WorkerJson[]>('workers').catch(noneIfRefused);
      return { data: { overview, node, workers }, lines: () => describe(overview, node, workers) };
    },
  });
}
