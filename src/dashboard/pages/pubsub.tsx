import { count } from '../../client/format.ts';
import type { PubSubChannelJson } from '../../http/shapes.ts';
import { Badge, Heading } from '../parts/layout.tsx';
import { PagedListing } from '../parts/listing.tsx';
import { Name } from '../parts/names.tsx';
import { figures } from '../parts/table.tsx';

export function PubSubPage() {
  return (
    <>
      <Heading title="Pub/Sub" about="The channels and patterns that Redis clients subscribe to on this broker." />
      <PagedListing<PubSubChannelJson>
        route="pubsub/channels"
        noun="channels"
        keyOf={(each) => [each.kind, each.name]}
        empty="No Redis client has subscribed."
        columns={[
          { title: 'Name', sort: 'name', cell: (each) => <Name text={each.name} /> },
          {
            title: 'Kind',
            sort: 'kind',
            cell: ({ kind }) => <Badge tone={kind === 'channel' ? 'plain' : 'accent'}>{kind}</Badge>,
          },
          figures('Subscribers', (each) => each.subscribers, count, 'subscribers'),
        ]}
      />
    </>
  );
}
