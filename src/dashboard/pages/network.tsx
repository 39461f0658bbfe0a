import { useMemo, useRef } from 'preact/hooks';
import { path } from '../../client/api.ts';
import { describeRelease, RELEASE_WARNING } from '../../client/describe.ts';
import { duration, rate } from '../../client/format.ts';
import type { BrokerStatus, LinkStatus, NetworkStatus, Released } from '../../network/status.ts';
import { type Action, RowActions } from '../parts/action.tsx';
import { Badge, Card, Empty, Heading, Loaded, Notice } from '../parts/layout.tsx';
import { Listing } from '../parts/listing.tsx';
import { Name } from '../parts/names.tsx';
import { figures } from '../parts/table.tsx';
import { usePoll } from '../state/poll.ts';
import { has } from '../state/session.ts';
import { NetworkMap, type Traffic } from './network-map.tsx';

const release = (name: string): Action => ({
  label: 'Release',
  title: `Give up on ${name}`,
  text: RELEASE_WARNING,
  isDangerous: true,
  run: async (api) => describeRelease(name, await api.send<Released>('DELETE', path`network/brokers/${name}`)),
});

/** The broker gives counts, so rates come from one answer to the next. */
function useTraffic(status: NetworkStatus): Traffic {
  const last = useRef({ status, atMs: 0 });
  return useMemo(() => {
    const before = last.current;
    last.current = { status, atMs: performance.now() };
    const perSecond = (now: number, then = now) =>
      Math.max(0, ((now - then) * 1000) / (last.current.atMs - before.atMs));
    return new Map(
      status.links.map((link) => {
        const old = before.status.links.find(({ name }) => name === link.name);
        const sent = perSecond(link.messages_sent, old?.messages_sent);
        return [link.name, { sent, received: perSecond(link.messages_received, old?.messages_received) }];
      }),
    );
  }, [status]);
}

export function NetworkPage() {
  const polled = usePoll<NetworkStatus>('network');
  return (
    <>
      <Heading title="Network" about={polled.data && `As ${polled.data.name} sees it`} />
      {polled.error?.status === 404 ? (
        <Card>
          <Empty>
            This broker stands alone. To link it with others, fill in <code>[network]</code> in its settings.
          </Empty>
        </Card>
      ) : (
        <Loaded from={polled}>{(status) => <Network status={status} />}</Loaded>
      )}
    </>
  );
}

function Network({ status }: { status: NetworkStatus }) {
  const traffic = useTraffic(status);
  return (
    <>
      {status.failures.map(({ address, error }) => (
        <Notice key={address} tone="warn">
          No link to {address}: {error}
        </Notice>
      ))}
      <Card>
        <NetworkMap status={status} traffic={traffic} />
      </Card>
      <Listing<LinkStatus>
        title="Links"
        from={{ data: status.links }}
        keyOf={(link) => [link.name]}
        empty="No broker has linked with this one yet."
        columns={[
          { title: 'Neighbour', cell: (link) => <Name text={link.name} /> },
          { title: 'State', cell: ({ up }) => <Badge tone={up ? 'good' : 'bad'}>{up ? 'up' : 'down'}</Badge> },
          { title: 'For', cell: ({ since }) => since !== null && duration(Date.now() - since) },
          {
            title: 'Address',
            cell: ({ address, tls }) => (
              <>
                {address} {tls && <Badge>TLS</Badge>}
              </>
            ),
          },
          figures('Out', (link) => traffic.get(link.name)?.sent, rate),
          figures('In', (link) => traffic.get(link.name)?.received, rate),
          figures('Sent', (link) => link.messages_sent),
          figures('Received', (link) => link.messages_received),
          figures('Unconfirmed', (link) => link.parcels_waiting),
        ]}
      />
      <Listing<BrokerStatus>
        title="Brokers"
        from={{ data: status.brokers }}
        keyOf={(broker) => [broker.name]}
        empty=""
        columns={[
          { title: 'Name', cell: (broker) => <Name text={broker.name} /> },
          {
            title: 'Reached',
            cell: ({ hops, via }) => {
              if (hops === null) return <Badge tone="bad">unreachable</Badge>;
              return hops === 0 ? 'this broker' : hops === 1 ? 'directly' : `in ${hops} hops, via ${via}`;
            },
          },
          figures('Queues', (broker) => broker.queues),
          figures('Held here for it', (broker) => broker.parcels_held),
          has('administrator') && {
            title: '',
            cell: ({ name, hops }) => hops === null && <RowActions actions={[release(name)]} />,
          },
        ]}
      />
    </>
  );
}
