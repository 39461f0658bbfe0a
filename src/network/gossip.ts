import { type Advert, STORED_VERSION } from '../catalog/network/facts.ts';
import type { Broker, NetworkMap } from '../catalog/network/map.ts';
import { sendAdvert } from './frames.ts';
import type { Wire } from './link/wire.ts';

/**
 * Keeps one neighbour abreast of every broker that this one can reach. An advert is sent as it is applied, so it
 * precedes every parcel and post that could depend on it: the broker that gets a request knows the reply's queue.
 */
export class Gossip {
  private readonly sent = new WeakMap<Broker, Pick<Advert, 'boot' | 'version'>>();

  constructor(
    private readonly network: NetworkMap,
    private readonly wire: Wire,
  ) {}

  /** `latest` has just been applied. */
  tell(latest?: Advert): void {
    const { brokers, self } = this.network;
    const peer = brokers.get(this.wire.peer.name);
    const peerMaxHops = peer?.boot === this.wire.peer.boot && peer.version !== STORED_VERSION ? peer.maxHops : 1;
    for (const broker of brokers.values()) {
      if (broker === peer || broker.hops >= Math.min(peerMaxHops, (self as Broker).maxHops)) {
        // The neighbour may release a broker that is out of reach, and then needs all its facts again.
        this.sent.delete(broker);
        continue;
      }
      const { boot, version } = broker;
      const sent = this.sent.get(broker);
      if (sent?.boot === boot && sent.version === version) continue;
      const isNextStep = latest?.broker === broker.name && sent?.boot === boot && sent.version === version - 1;
      sendAdvert(this.wire, isNextStep ? latest : broker.advert);
      this.sent.set(broker, { boot, version });
    }
  }
}
