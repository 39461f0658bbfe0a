import type { SecureContextOptions } from 'node:tls';
import { brokerNameOf, formatEndpoint } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { Dock } from '../queue/network/dock.ts';
import { readForDock, ToDock } from '../queue/network/records.ts';
import type { Partition } from '../queue/partition.ts';
import { Wait } from '../queue/wire/to-partition.ts';
import type { LinkReader, LinkWriter } from '../shared-memory/link.ts';
import type { LinkContext } from './context.ts';
import type { Links } from './links.ts';
import { POST, PostKind, type PostOffice, readPost } from './post.ts';
import type { NetworkStatus, Released } from './status.ts';

export const isForNetwork = (type: number): boolean => type >= POST;

export interface NetworkParts extends Omit<LinkContext, 'docks'> {
  readonly index: number;
  readonly partitionCount: number;
  /** To each worker. The last has the links. */
  readonly writers: readonly LinkWriter[];
  readonly posts: PostOffice;
}

/** One worker's part in a network of brokers: the docks of its partitions and, on the last worker, the links. */
export class Network {
  private readonly context: LinkContext;
  /** Indexed by partition, with holes for those of other workers. */
  private readonly docks: Dock[] = [];
  private links: Links | undefined;

  constructor(private readonly parts: NetworkParts) {
    const { writers, partitionCount } = parts;
    const docks = Array.from({ length: partitionCount }, (_, n) => new ToDock(writers[n % writers.length], n));
    this.context = { ...parts, docks };
  }

  /** The partition has recovered its queues. */
  attach(partition: Partition, number: number): void {
    const { catalog, settings, switchboard, posts } = this.parts;
    partition.dock = this.docks[number] = new Dock(partition, number, {
      catalog,
      settings,
      requestTurn: switchboard.requestTurn,
      post: (broker, notes) => posts.post([broker], PostKind.QUEUES, notes),
    });
  }

  /** Resolves to the port, if this worker listens on one. `tls` is ignored unless the links are to use it. */
  async listen(tls: SecureContextOptions | undefined): Promise<number | undefined> {
    const { index, writers, posts, settings } = this.parts;
    if (index !== writers.length - 1) return undefined;
    // Only this worker pays for loading the checks on what neighbours send.
    const { Links } = await import('./links.ts');
    this.links = new Links(this.context, posts, settings.networkTls ? tls : undefined);
    const port = await this.links.linker.listen().catch((error: Error) => {
      const address = settings.networkListen && formatEndpoint(settings.networkListen);
      throw new StartupError(`cannot listen for links on ${address} (${error.message}): change listen in [network]`);
    });
    await this.links.prepareDiscovery(port);
    return port;
  }

  start(): void {
    for (const dock of Object.values(this.docks)) dock.start();
    this.links?.linker.start();
    this.links?.discovery?.start();
  }

  /** The settings have been read again. */
  reload(tls: SecureContextOptions | undefined): void {
    if (this.parts.settings.networkTls) this.links?.linker.setTls(tls);
    this.links?.relink();
    for (const dock of Object.values(this.docks)) dock.pathsChanged();
  }

  read(type: number, reader: LinkReader): void {
    if (type !== POST) readForDock(type, reader, this.docks);
    else {
      const [kind, brokers, payload] = readPost(reader);
      this.links?.postRouter.route([kind, brokerNameOf(this.parts.settings), brokers, 0], payload);
    }
  }

  /** Writes what the turn has for the links. */
  flush(): void {
    this.links?.flush();
  }

  /** Cuts the links, and resolves once nothing more comes of them for any partition. */
  async stop(): Promise<void> {
    const { links } = this;
    const { switchboard } = this.parts;
    if (links === undefined) return;
    const left = links.discovery?.stop();
    links.linker.stop();
    await links.idle();
    await switchboard.flush(switchboard.ports, Wait.EFFECT);
    await left;
  }

  /** This and `release` are for the last worker. */
  status(): Promise<NetworkStatus> {
    return (this.links as Links).status();
  }

  release(name: string): Promise<Released> {
    return (this.links as Links).release(name);
  }
}
