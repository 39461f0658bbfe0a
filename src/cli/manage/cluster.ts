import type { Command } from 'commander';
import { clusterWarnings, FOLLOWER_STATES } from '../../client/describe.ts';
import { bytes, duration } from '../../client/format.ts';
import type { ClusterStatus } from '../../cluster/status.ts';
import type { FolderOptions } from '../folder-command.ts';
import { folderCommand } from '../folder-option.ts';
import { define, group } from './command.ts';
import { facts, section } from './output.ts';

const FORCE_HELP = `
Run it with a stopped node's settings, when every in-sync replica, or etcd's data, is lost for good.
Confirmed messages that this node lacks are lost. Exit code: 0 if it is done, 1 if not.`;

function describe(status: ClusterStatus): string[] {
  return [
    ...facts({
      cluster: status.name,
      leader: `${status.leader}, ${status.epoch === 0 ? 'which has no [cluster] section' : `in epoch ${status.epoch}`}`,
      'in sync': `${status.in_sync.join(', ')} (a confirm needs at least ${status.min_in_sync})`,
    }),
    ...section('Followers', status.followers, {
      name: (follower) => follower.name,
      state: (follower) => FOLLOWER_STATES[follower.state],
      address: (follower) => follower.address ?? undefined,
      '>behind': ({ lag_bytes }) => (lag_bytes === null ? undefined : bytes(lag_bytes)),
      '>waiting': ({ lag_ms }) => (lag_ms === null ? undefined : duration(lag_ms)),
    }),
    ...clusterWarnings(status).flatMap((warning) => ['', warning]),
  ];
}

export function addClusterCommands(program: Command): void {
  const cluster = group(program, 'cluster', 'show the leader and its replicas; force a leader after a loss');

  define(cluster, {
    usage: 'status',
    summary: "show the leader, the in-sync replicas and each follower's lag",
    examples: ['leveret cluster --json | jq -r .leader'],
    async run({ api }) {
      const status = await api.get<ClusterStatus>('cluster');
      return { data: status, lines: () => describe(status) };
    },
  });

  folderCommand(cluster, 'force-lead', "make a stopped node's folder the cluster's only in-sync copy")
    .addHelpText('after', FORCE_HELP)
    .action(async (options: FolderOptions) => {
      const { forceLead } = await import('../force-lead.ts');
      process.exitCode = await forceLead(options);
    });
}
