import type { ComponentChildren } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { clusterWarnings } from '../client/describe.ts';
import type { BrokerNode } from '../client/shapes.ts';
import type { ClusterStatus } from '../cluster/status.ts';
import { ClusterPage } from './pages/cluster.tsx';
import { ConnectionPage, ConnectionsPage } from './pages/connections.tsx';
import { ExchangePage } from './pages/exchange.tsx';
import { ExchangesPage } from './pages/exchanges.tsx';
import { NetworkPage } from './pages/network.tsx';
import { OverviewPage } from './pages/overview.tsx';
import { PoliciesPage } from './pages/policies.tsx';
import { PubSubPage } from './pages/pubsub.tsx';
import { QueuePage } from './pages/queue.tsx';
import { QueuesPage } from './pages/queues.tsx';
import { UserPage, UsersPage } from './pages/users.tsx';
import { VhostsPage } from './pages/vhosts.tsx';
import { ActionHost } from './parts/action.tsx';
import { Heading, Notice } from './parts/layout.tsx';
import { Sidebar } from './sidebar.tsx';
import { useCell } from './state/cell.ts';
import { place } from './state/place.ts';
import { lostAt, type Polled, usePoll } from './state/poll.ts';
import { has, scope } from './state/session.ts';

/** What the shell asks for on every page, for its banners. */
interface Vitals {
  node?: BrokerNode;
  cluster: Polled<ClusterStatus>;
}

function pageAt(section: string, [first, second, tab]: string[], { node, cluster }: Vitals): ComponentChildren {
  switch (section) {
    case 'overview':
      return <OverviewPage node={node} />;
    case 'queues':
      return second ? <QueuePage vhost={first} name={second} tab={tab} /> : <QueuesPage />;
    case 'exchanges':
      return second ? <ExchangePage vhost={first} name={second} /> : <ExchangesPage />;
    case 'connections':
      return first ? <ConnectionPage name={first} /> : <ConnectionsPage />;
    case 'users':
      return first ? <UserPage name={first} /> : <UsersPage />;
    case 'pubsub':
      return <PubSubPage />;
    case 'network':
      return <NetworkPage />;
    case 'cluster':
      return <ClusterPage cluster={cluster} />;
    case 'policies':
      return <PoliciesPage />;
    case 'vhosts':
      return <VhostsPage />;
    default:
      return <Heading title="No such page" />;
  }
}

function Guard({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary(reportError);
  return error ? <Notice>This page cannot be shown: {String(error)}</Notice> : children;
}

function focusFilter(event: KeyboardEvent): void {
  if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, dialog')) return;
  const filter = document.querySelector<HTMLInputElement>('input[type=search]');
  if (filter) event.preventDefault();
  filter?.focus();
}

export function Shell() {
  useCell(scope);
  const [named, ...rest] = useCell(place).segments;
  const section = named || 'overview';
  const lost = useCell(lostAt);
  const node = usePoll<BrokerNode[]>(has('monitoring') ? 'nodes' : undefined).data?.[0];
  const cluster = usePoll<ClusterStatus>(has('monitoring') ? 'cluster' : undefined);
  const main = useRef<HTMLElement>(null);
  const page = JSON.stringify([section, ...rest.slice(0, 2)]);

  // As after a page load, the keyboard and a screen reader start at the top of the new page.
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);
  useEffect(() => {
    addEventListener('keydown', focusFilter);
    return () => removeEventListener('keydown', focusFilter);
  }, []);

  return (
    <div class="shell">
      <Sidebar section={section} />
      <main ref={main} tabIndex={-1} class={lost === undefined ? undefined : 'stale'}>
        {lost !== undefined && (
          <Notice>
            The broker has not answered since {new Date(lost).toLocaleTimeString()}, so these figures are old. Trying
            again…
          </Notice>
        )}
        {node?.mem_alarm && <Notice>Memory alarm: publishers are blocked until memory is freed.</Notice>}
        {node?.disk_free_alarm && <Notice>Disk alarm: publishers are blocked until there is free space.</Notice>}
        {cluster.data && clusterWarnings(cluster.data).map((text) => <Notice key={text}>{text}</Notice>)}
        <Guard key={page}>{pageAt(section, rest, { node, cluster })}</Guard>
      </main>
      <ActionHost />
    </div>
  );
}
