import { hostname } from 'node:os';
import type { Fact, RedisFact } from '../../catalog/network/facts.ts';
import type { Broker, NetworkObserver } from '../../catalog/network/map.ts';
import { isNetworked, type Settings, servesRedis } from '../../config/settings.ts';
import type { Timer } from '../../queue/clock.ts';
import type { WorkerContext } from '../../transport/context.ts';
import { type ClusterNode, SlotMap } from './slots.ts';

/** Brokers that see different parts of the network never agree. */
const AGREEMENT_TIMEOUT_MS = 2000;

export const isWildcard = (address: string): boolean => /^[0:.]+$/.test(address);

/** Whether linked brokers divide the shard channels. If not, those travel as other channels do. */
export const dividesShards = (settings: Settings): boolean => isNetworked(settings) && settings.redisCluster;

/** An announced port stands for the plain one if there is one. */
function nodeOf({ nodeName, bind, redisAnnounce, redisPort, redisTlsPort }: Settings): ClusterNode {
  return {
    name: nodeName,
    host: redisAnnounce?.host ?? (isWildcard(bind) ? hostname() : bind),
    port: redisPort && (redisAnnounce?.port ?? redisPort),
    tlsPort: redisPort === undefined ? (redisAnnounce?.port ?? redisTlsPort) : redisTlsPort,
  };
}

/** One worker's view of the brokers that Redis cluster clients take for a cluster: those in reach that serve Redis. */
export class Cluster implements NetworkObserver {
  /** Goes up whenever the brokers differ. */
  epoch = 0;
  /**
   * Called after the map has changed, once the other brokers have it too: a client that is sent away asks any of them
   * for the way, and may ask only once.
   */
  moved = (): void => {};
  private readonly isMember: boolean;
  private readonly others = new Map<Broker, RedisFact>();
  private current: SlotMap;
  private isStale = false;
  private isSpeaker = false;
  private stated: RedisFact | undefined;
  private agreementTimer: Timer | undefined;

  constructor(private readonly worker: Pick<WorkerContext, 'settings' | 'catalog' | 'clock' | 'edit'>) {
    const { settings, catalog } = worker;
    this.current = new SlotMap(nodeOf(settings), []);
    this.isMember = dividesShards(settings) && servesRedis(settings);
    if (this.isMember) catalog.network.observers.push(this);
  }

  get map(): SlotMap {
    if (this.isStale) this.refresh();
    return this.current;
  }

  /** Makes this the worker that tells other brokers of this one. */
  speak(): void {
    this.isSpeaker = this.isMember;
    this.state();
  }

  factAdded(broker: Broker, fact: Fact): void {
    if (fact.kind !== 'redis') return;
    this.others.set(broker, fact);
    this.pathsChanged();
  }

  factRemoved(broker: Broker, fact: Fact): void {
    if (fact !== this.others.get(broker)) return;
    this.others.delete(broker);
    this.pathsChanged();
  }

  pathsChanged(): void {
    if (!this.isStale) queueMicrotask(() => this.review());
    this.isStale = true;
  }

  private inReach(): [Broker, RedisFact][] {
    return [...this.others].filter(([broker]) => broker.isReachable);
  }

  private refresh(): void {
    const { self, digest } = this.current;
    const others = this.inReach().map(([{ name }, { host, port, tlsPort }]) => ({ name, host, port, tlsPort }));
    this.current = new SlotMap(self, others);
    this.isStale = false;
    if (this.current.digest === digest) return;
    this.epoch++;
    this.agreementTimer ??= this.worker.clock.setTimer(AGREEMENT_TIMEOUT_MS, () => this.announceMove());
  }

  private review(): void {
    const { digest } = this.map;
    this.state();
    if (this.agreementTimer !== undefined && this.inReach().every(([, fact]) => fact.name === digest))
      this.announceMove();
  }

  private announceMove(): void {
    this.agreementTimer?.cancel();
    this.agreementTimer = undefined;
    this.moved();
  }

  private state(): void {
    const { stated, map } = this;
    if (!this.isSpeaker || stated?.name === map.digest) return;
    this.stated = { ...map.self, kind: 'redis', name: map.digest };
    void this.worker.edit({ kind: 'advertise', put: [this.stated], drop: stated === undefined ? [] : [stated] });
  }
}
