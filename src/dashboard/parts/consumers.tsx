import { count, duration } from '../../client/format.ts';
import type { Consumer } from '../../client/shapes.ts';
import type { HolderJson } from '../../http/shapes.ts';
import { usePoll } from '../state/poll.ts';
import { Badge } from './layout.tsx';
import { Listing } from './listing.tsx';
import { ConnectionLink, Name, Pairs } from './names.tsx';
import { figures } from './table.tsx';

export function Consumers({ consumers }: { consumers: Consumer[] }) {
  return (
    <Listing
      title="Consumers"
      from={{ data: consumers }}
      keyOf={(each) => [each.channel_details.name, each.consumer_tag]}
      empty="No consumers."
      columns={[
        { title: 'Tag', cell: (each) => <Name text={each.consumer_tag} /> },
        { title: 'Connection', cell: (each) => <ConnectionLink name={each.channel_details.connection_name} /> },
        {
          title: 'State',
          cell: ({ active }) => <Badge tone={active ? 'good' : 'plain'}>{active ? 'active' : 'waiting'}</Badge>,
        },
        { title: 'Acks', cell: (each) => (each.ack_required ? 'manual' : 'automatic') },
        { title: 'Arguments', cell: (each) => <Pairs of={each.arguments} /> },
        {
          title: 'Prefetch',
          isFigure: true,
          cell: (each) => (each.prefetch_count > 0 ? count(each.prefetch_count) : 'no limit'),
        },
      ]}
    />
  );
}

export function Holders({ route }: { route: string }) {
  return (
    <Listing<HolderJson>
      title="Who holds unacked messages"
      from={usePoll(route)}
      keyOf={(each) => [each.channel_details.name, each.consumer_tag]}
      empty="Every delivery has been settled."
      columns={[
        { title: 'Consumer', cell: (each) => <Name text={each.consumer_tag ?? 'basic.get'} /> },
        { title: 'Connection', cell: (each) => <ConnectionLink name={each.channel_details.connection_name} /> },
        { title: 'User', cell: (each) => <Name text={each.channel_details.user} /> },
        figures('Channel', (each) => each.channel_details.number),
        figures('Messages', (each) => each.count),
        { title: 'Oldest held for', isFigure: true, cell: (each) => duration(each.oldest_ms) },
      ]}
    />
  );
}
