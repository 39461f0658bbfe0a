import type { Channel } from '../../amqp/channel.ts';
import type { Connection } from '../../amqp/connection.ts';
import type { Session } from '../../amqp/session.ts';
import { Subscription } from '../../amqp/subscription.ts';
import type { QueueEntry } from '../../catalog/entities.ts';
import { AmqpError } from '../../codec/errors.ts';
import { NO_SLOT } from '../../queue/wire/to-partition.ts';
import { amqpLabelOf, connectionNameOf } from '../../transport/endpoints.ts';
import { ratesOf } from '../rates.ts';
import type {
  ChannelPlace,
  ChannelReport,
  ConnectionReport,
  ConsumerReport,
  HolderReport,
  Listings,
  Scope,
} from '../reports.ts';

/** It yields undefined for whatever it has passed over, so that a search which finds nothing is sliced too. */
export type Listing<T> = Generator<T | Promise<T> | undefined>;

/** A connection that has finished its handshake. */
type Open = Connection & { readonly session: Session };

function isWithin(connection: Connection, scope: Scope): connection is Open {
  const { session, id, endpoints } = connection;
  return (
    session !== undefined &&
    (scope.connectionId ?? id) === id &&
    (scope.vhost ?? session.vhost.name) === session.vhost.name &&
    (scope.user ?? session.client.user) === session.client.user &&
    (scope.connectionName === undefined || scope.connectionName === connectionNameOf(endpoints))
  );
}

const isAbout = ({ definition }: QueueEntry, { queueId = definition.id }: Scope): boolean => queueId === definition.id;

function reportConnection(connection: Open, worker: number): ConnectionReport {
  const { id, session, endpoints, outbox, openedAtMs } = connection;
  const bytes = { bytesIn: connection.bytesIn, bytesOut: outbox.writer.bytesOut };
  return {
    id,
    name: connectionNameOf(endpoints),
    worker,
    protocol: amqpLabelOf(endpoints),
    user: session.client.user,
    vhost: session.vhost.name,
    state: connection.isClosing ? 'closing' : connection.gate?.blockedBy === undefined ? 'running' : 'blocked',
    host: endpoints.localAddress,
    port: endpoints.localPort,
    peerHost: endpoints.address,
    peerPort: endpoints.port,
    endpoints,
    mechanism: session.client.mechanism,
    // Posting a view would copy all of the buffer that it lies in.
    clientProperties: new Uint8Array(session.client.properties),
    connectedAtMs: openedAtMs,
    channelCount: connection.channels.size,
    channelMax: connection.channelMax,
    frameMax: outbox.frameMax,
    heartbeatSeconds: connection.pulse.timeoutMs / 1000,
    ...bytes,
    rates: ratesOf(connection, bytes, openedAtMs, session.worker.clock.now()),
    pendingBytes: outbox.writer.pendingBytes,
  };
}

function placeOf({ id, endpoints, session }: Open, { number }: Channel): ChannelPlace {
  return {
    connectionId: id,
    connectionName: connectionNameOf(endpoints),
    peerHost: endpoints.address,
    peerPort: endpoints.port,
    user: session.client.user,
    vhost: session.vhost.name,
    number,
  };
}

function reportChannel(connection: Open, channel: Channel): ChannelReport {
  const { publishing, consumers, tally, transaction } = channel.methods;
  const { publisher } = publishing;
  const { deliveries } = consumers;
  tally.report();
  const counts = {
    published: publisher.tag,
    confirmed: tally.confirmedCount,
    unroutableDropped: publisher.droppedCount,
    unroutableReturned: publisher.returnedCount,
    delivered: deliveries.count,
    acked: deliveries.ackedCount,
  };
  return {
    ...placeOf(connection, channel),
    state: channel.isClosing ? 'closing' : 'running',
    isConfirming: publisher.wantsConfirms,
    isTransactional: transaction !== undefined,
    consumerCount: consumers.subscriptions.size,
    prefetch: consumers.prefetch,
    globalPrefetch: deliveries.window?.limit ?? 0,
    unacked: deliveries.unacked.size,
    unconfirmed: tally.unconfirmed,
    uncommitted: transaction?.messageCount ?? 0,
    uncommittedAcks: transaction?.settlementCount ?? 0,
    counts,
    rates: ratesOf(channel, counts, connection.openedAtMs, connection.session.worker.clock.now()),
  };
}

function* listConsumers(connection: Open, channel: Channel, scope: Scope): Listing<ConsumerReport> {
  const { settings, switchboard } = connection.session.worker;
  for (const subscription of channel.methods.consumers.subscriptions.values()) {
    const { queue, slot } = subscription;
    if (!isAbout(queue, scope) || slot === NO_SLOT) {
      yield;
      continue;
    }
    const report: ConsumerReport = {
      channel: placeOf(connection, channel),
      queue: queue.definition.name,
      tag: subscription.tag,
      ackRequired: !subscription.noAck,
      exclusive: subscription.isExclusive,
      prefetch: subscription.prefetch,
      arguments: subscription.arguments,
      timeoutMs: queue.options.consumerTimeoutMs ?? settings.consumerTimeoutMs,
      activity: 'up',
    };
    if (!queue.options.hasSingleActiveConsumer) yield report;
    else {
      yield switchboard
        .ask(queue, 'isActive', { slot })
        .then(({ result }) => ({ ...report, activity: result ? 'single_active' : 'waiting' }));
    }
  }
}

function* listHolders(connection: Open, channel: Channel, scope: Scope): Listing<HolderReport> {
  const { deliveries } = channel.methods.consumers;
  /** By consumer or, for gets, by queue. */
  const holdings = new Map<Subscription | QueueEntry, { readonly oldestTag: number; count: number }>();
  deliveries.unacked.forEachBlock((tag, count, holder) => {
    if (!isAbout(holder.queue, scope)) return;
    const key = holder instanceof Subscription ? holder : holder.queue;
    const holding = holdings.get(key);
    if (holding === undefined) holdings.set(key, { oldestTag: tag, count });
    else holding.count += count;
  });
  for (const [key, { oldestTag, count }] of holdings) {
    const nowMs = connection.session.worker.clock.now();
    const isConsumer = key instanceof Subscription;
    yield {
      channel: placeOf(connection, channel),
      queue: (isConsumer ? key.queue : key).definition.name,
      consumerTag: isConsumer ? key.tag : undefined,
      count,
      oldestMs: Math.max(0, nowMs - (deliveries.timeOf(oldestTag) ?? nowMs)),
    };
  }
}

export interface ListingRequest {
  readonly kind: keyof Listings;
  readonly scope: Scope;
  readonly closeReason: string;
}

/** Connections and channels may come and go between its steps. */
export function* list(
  connections: Iterable<Connection>,
  worker: number,
  { kind, scope, closeReason }: ListingRequest,
): Listing<Listings[keyof Listings]> {
  for (const connection of connections) {
    if (!isWithin(connection, scope)) yield;
    else if (kind === 'connections') yield reportConnection(connection, worker);
    else if (kind === 'closings') {
      const { worker: context, client } = connection.session;
      const fields = { connection: connectionNameOf(connection.endpoints), user: client.user, reason: closeReason };
      context.log('info', fields, 'connection closed through the API');
      connection.fail(new AmqpError('CONNECTION_FORCED', closeReason), 0);
      yield 1;
    } else {
      for (const channel of connection.channels.values()) {
        if (kind === 'consumers') yield* listConsumers(connection, channel, scope);
        else if (kind === 'holders') yield* listHolders(connection, channel, scope);
        yield kind === 'channels' ? reportChannel(connection, channel) : undefined;
      }
    }
  }
}
