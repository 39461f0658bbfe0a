import type { Command } from 'commander';
import { path } from '../../client/api.ts';
import { describeRelease, RELEASE_WARNING } from '../../client/describe.ts';
import { count, duration } from '../../client/format.ts';
import type { NetworkStatus, Released } from '../../network/status.ts';
import { define, group } from './command.ts';
import { EXIT, Failure } from './exit.ts';
import { done, section } from './output.ts';

function describe({ name, brokers, links, failures }: NetworkStatus): string[] {
  const others = brokers.filter((broker) => broker.name !== name);
  return [
    `This broker is ${name}.`,
    ...section('Links', links, {
      neighbour: (link) => link.name,
      state: (link) => (link.up ? 'up' : 'DOWN'),
      for: (link) => (link.since === null ? undefined : duration(Date.now() - link.since)),
      address: (link) => `${link.address ?? ''}${link.tls ? ' (TLS)' : ''}`,
      '>sent': (link) => count(link.messages_sent),
      '>received': (link) => count(link.messages_received),
      '>unconfirmed': (link) => count(link.parcels_waiting),
    }),
    ...section('Brokers', others, {
      name: (broker) => broker.name,
      '>hops': (broker) => (broker.hops === null ? 'UNREACHABLE' : count(broker.hops)),
      via: (broker) => broker.via ?? undefined,
      '>queues': (broker) => count(broker.queues),
      '>held here': (broker) => count(broker.parcels_held),
    }),
    ...section('Addresses that do not answer', failures, {
      address: (failure) => failure.address,
      error: (failure) => failure.error,
    }),
  ];
}

export function addNetworkCommands(program: Command): void {
  const network = group(program, 'network', 'show the links to other brokers; release one that is gone');

  define(network, {
    usage: 'status',
    summary: 'show links, and every broker that is known',
    async run({ api }) {
      const status = await api.find<NetworkStatus>('network');
      if (status === undefined) throw new Failure(EXIT.notFound, 'this broker is not part of a network');
      return { data: status, lines: () => describe(status) };
    },
  });

  define(network, {
    usage: 'release <name>',
    summary: 'give up on a broker that will not return',
    details: RELEASE_WARNING,
    examples: ['network release oslo'],
    async run({ api, args: [name] }) {
      const result = await api.send<Released>('DELETE', path`network/brokers/${name}`);
      return done(describeRelease(name, result), result);
    },
  });
}
