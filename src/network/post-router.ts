import { MiB } from '../config/units.ts';
import type { HandledNote } from '../queue/network/dock.ts';
import type { LinkContext } from './context.ts';
import { sendPost } from './frames.ts';
import type { Wire } from './link/wire.ts';
import { type Label, PostKind, type PostOffice } from './post.ts';
import { readNotes } from './shapes.ts';

/** Parcels have a window, but posts do not: a link is cut once this much of them waits for its socket. */
const MAX_BACKLOG_BYTES = 64 * MiB;
/** While brokers disagree on the paths, a post can go round. */
const MAX_HOPS = 255;

/** Takes each post, from this broker or from a neighbour, one step nearer to the brokers that it is for. */
export class PostRouter {
  /** What has been posted on each wire since its socket last had no backlog. */
  private readonly postedBytes = new WeakMap<Wire, number>();

  constructor(
    private readonly context: LinkContext,
    private readonly posts: PostOffice,
    private readonly wireTo: (neighbour: string) => Wire | undefined,
  ) {
    posts.handlers.set(PostKind.QUEUES, (from, payload) => this.dealNotes(from, payload));
  }

  readonly route = ([kind, from, to, hopCount]: Label, payload: Buffer): void => {
    const { brokers, self } = this.context.catalog.network;
    if (to.some((name) => name === self?.name)) this.posts.handlers.get(kind)?.(from, payload);
    if (hopCount >= MAX_HOPS) return;
    for (const [via, names] of Map.groupBy(to, (name) => brokers.get(name)?.via)) {
      const wire = via === undefined ? undefined : this.wireTo(via);
      if (wire !== undefined) this.send(wire, [kind, from, names, hopCount + 1], payload);
    }
  };

  private send(wire: Wire, label: Label, payload: Buffer): void {
    const postedBytes = Math.min(wire.backlogBytes, this.postedBytes.get(wire) ?? 0);
    if (postedBytes > MAX_BACKLOG_BYTES) wire.close('the link is too slow for its Pub/Sub traffic');
    this.postedBytes.set(wire, postedBytes + payload.length);
    sendPost(wire, label, payload);
    this.context.switchboard.requestTurn();
  }

  private dealNotes(from: string, payload: Buffer): void {
    const { catalog, docks, switchboard } = this.context;
    const byPartition: HandledNote[][] = [];
    for (const [vhost, name, note] of readNotes(payload)) {
      const queue = catalog.vhosts.get(vhost)?.queues.get(name);
      if (queue === undefined) continue;
      byPartition[queue.definition.partition] ??= [];
      byPartition[queue.definition.partition].push([queue.handle, note]);
    }
    byPartition.forEach((own, partition) => void docks[partition].notes(from, own));
    switchboard.requestTurn();
  }
}
