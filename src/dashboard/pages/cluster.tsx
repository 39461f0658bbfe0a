import { FOLLOWER_STATES } from '../../client/describe.ts';
import { bytes, count, duration } from '../../client/format.ts';
import type { ClusterStatus, FollowerStatus } from '../../cluster/status.ts';
import { Badge, Card, Empty, Figure, Heading, Loaded } from '../parts/layout.tsx';
import { Listing } from '../parts/listing.tsx';
import { Name } from '../parts/names.tsx';
import type { Polled } from '../state/poll.ts';

const TONES = { in_sync: 'good', copying: 'warn', down: 'bad' } as const;

export function ClusterPage({ cluster }: { cluster: Polled<ClusterStatus> }) {
  return (
    <>
      <Heading title="Cluster" about={cluster.data?.name} />
      <Loaded from={cluster}>{(status) => (status.epoch === 0 ? <Alone /> : <Members status={status} />)}</Loaded>
    </>
  );
}

function Alone() {
  return (
    <Card>
      <Empty>
        This broker has no replicas. To give it some, fill in <code>[cluster]</code> in its settings.
      </Empty>
    </Card>
  );
}

function Members({ status }: { status: ClusterStatus }) {
  const { leader, epoch, in_sync, min_in_sync, followers, blocked, etcd_reachable } = status;
  return (
    <>
      <dl class="figures">
        <Figure label="Leader" value={leader} note={`epoch ${count(epoch)}`} />
        <Figure label="In sync" value={`${in_sync.length} of ${followers.length + 1}`} note={in_sync.join(', ')} />
        <Figure
          label="Publishers"
          value={blocked ? 'Blocked' : 'Served'}
          note={`a confirm needs ${min_in_sync} in sync`}
        />
        <Figure label="etcd" value={etcd_reachable ? 'Reachable' : 'Unreachable'} />
      </dl>
      <Listing<FollowerStatus>
        title="Followers"
        from={{ data: followers }}
        keyOf={(follower) => [follower.name]}
        empty="No other node has joined yet."
        columns={[
          { title: 'Name', cell: (follower) => <Name text={follower.name} /> },
          { title: 'State', cell: ({ state }) => <Badge tone={TONES[state]}>{FOLLOWER_STATES[state]}</Badge> },
          { title: 'Address', cell: (follower) => follower.address },
          { title: 'Behind by', isFigure: true, cell: ({ lag_bytes }) => lag_bytes !== null && bytes(lag_bytes) },
          {
            title: 'Oldest sync has waited',
            isFigure: true,
            cell: ({ lag_ms }) => lag_ms !== null && duration(lag_ms),
          },
        ]}
      />
    </>
  );
}
