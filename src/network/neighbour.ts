import type { Advert } from '../catalog/network/facts.ts';
import { sizeOf } from '../codec/message.ts';
import { messageCountOf } from '../codec/parcel.ts';
import type { Region } from '../shared-memory/region.ts';
import { Arrivals } from './arrivals.ts';
import type { LinkContext } from './context.ts';
import { Frame, type Place, readLabelled, readParcel, readPlace, sendParcel, sendStored } from './frames.ts';
import { Gossip } from './gossip.ts';
import type { Wire, WireListener } from './link/wire.ts';
import type { Label } from './post.ts';
import { hiddenQueuesOf, Sender } from './sender.ts';
import { readAdvert } from './shapes.ts';

/** What outlasts the single connections to a neighbour. */
export class History {
  sinceMs: number | undefined;
  sentCount = 0;
  receivedCount = 0;
  sentBytes = 0;
  receivedBytes = 0;
  /** The streams that have brought something new since this broker started. A resend on any other may have been delivered. */
  readonly caughtUp = new Set<string>();
  /** Resolves once nothing consumes the neighbour's hidden queues. */
  idle: Promise<unknown> = Promise.resolve();
  readonly arrivals: Arrivals;

  constructor(context: LinkContext) {
    this.arrivals = new Arrivals(context);
  }
}

/** One connection to a neighbour, from its handshake until it closes. */
export class Neighbour implements WireListener {
  /** Indexed by partition. */
  readonly senders: Sender[] = [];
  isClosed = false;
  private readonly gossip: Gossip;
  private isAdvertised = false;
  private learningCount = 0;
  /** The frame that waits for the adverts before it. */
  private waiting: [type: number, payload: Buffer] | undefined;

  constructor(
    private readonly context: LinkContext,
    readonly wire: Wire,
    private readonly history: History,
    private readonly onPost: (label: Label, payload: Buffer) => void,
  ) {
    this.gossip = new Gossip(context.catalog.network, wire);
    history.sinceMs = context.clock.now();
    // A release may be under way, which has forgotten this broker and must not learn of it again before it ends.
    wire.pause();
    history.idle = history.idle.then(() => this.advertise());
    this.applied();
  }

  /** Told of every advert that this broker applies. */
  applied(advert?: Advert): void {
    const { switchboard, catalog } = this.context;
    const { name } = this.wire.peer;
    this.gossip.tell(advert);
    switchboard.requestTurn();
    if (this.senders.length > 0 || !this.isAdvertised || catalog.network.brokers.get(name)?.hops !== 1) return;
    for (const queue of hiddenQueuesOf(this.context, 'out', name)) {
      const { partition } = queue.definition;
      this.senders[partition] = new Sender(switchboard, queue, (seq, ...rest) =>
        this.send({ partition, seq }, ...rest),
      );
    }
  }

  frame(type: number, payload: Buffer): void {
    if (this.learningCount > 0 && (type === Frame.PARCEL || type === Frame.POST)) {
      this.waiting = [type, Buffer.from(payload)];
      this.wire.pause();
      return;
    }
    this.context.catchUp();
    try {
      if (type === Frame.ADVERT) void this.learn(readAdvert(payload));
      else if (type === Frame.PARCEL) this.receive(...readParcel(payload));
      else if (type === Frame.POST) this.onPost(...readLabelled(payload));
      else if (type === Frame.STORED) {
        const { partition, seq } = readPlace(payload);
        this.senders[partition]?.stored(seq);
      } else throw new RangeError(`unknown frame type ${type}`);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.wire.close(`a damaged frame: ${error.message}`);
    }
  }

  drained(): void {}

  closed(): void {
    const { history, wire, context } = this;
    this.isClosed = true;
    history.sinceMs = context.clock.now();
    history.sentBytes += wire.sentBytes;
    history.receivedBytes += wire.receivedBytes;
    const stopped = this.senders.flatMap((sender) => sender.stop());
    const withdraw = (): Promise<unknown> => context.edit({ kind: 'advertise', put: [], drop: [this.fact] });
    history.idle = Promise.all([history.idle.then(withdraw), ...stopped]);
  }

  private get fact(): { kind: 'link'; name: string; boot: number } {
    const { name, boot } = this.wire.peer;
    return { kind: 'link', name, boot };
  }

  private async advertise(): Promise<void> {
    if (this.isClosed) return;
    this.wire.resume();
    await this.context.edit({ kind: 'advertise', put: [this.fact], drop: [] });
    this.isAdvertised = true;
    if (!this.isClosed) this.applied();
  }

  private async learn(advert: Advert): Promise<void> {
    const { wire, context } = this;
    // Every advert comes by each path and back from each neighbour, and only the first is worth holding frames up for.
    const mayBeNews = this.learningCount++ > 0 || context.catalog.network.isNews(advert);
    if (mayBeNews) await context.edit({ kind: 'learn', advert });
    const known = context.catalog.network.brokers.get(advert.broker);
    if (advert.broker === wire.peer.name && known !== undefined && known.boot > advert.boot) {
      wire.close(`a later run of ${advert.broker} is known: mend its clock or its name, or release it`);
    }
    if (--this.learningCount > 0 || this.waiting === undefined || this.isClosed) return;
    const { waiting } = this;
    this.waiting = undefined;
    this.frame(...waiting);
    wire.resume();
  }

  private send(place: Place, isResend: boolean, region: Region, parcel: number): void {
    this.history.sentCount += messageCountOf(region, parcel);
    sendParcel(this.wire, place, isResend, region.slice(parcel, parcel + sizeOf(region, parcel)));
  }

  private receive(place: Place, isResend: boolean, bytes: Buffer): void {
    const { wire, history } = this;
    const stream = `${place.partition} ${wire.peer.name}`;
    if (!isResend) history.caughtUp.add(stream);
    const stored = (): void => {
      sendStored(wire, place);
      this.context.switchboard.requestTurn();
    };
    const arrival = { stream, seq: place.seq, senderBoot: wire.peer.boot, bytes, stored };
    history.receivedCount += history.arrivals.take({
      ...arrival,
      mayBeRepeat: !history.caughtUp.has(stream),
    }).messageCount;
  }
}
