import type { BindingDefinition } from '../catalog/definitions.ts';
import { type Binding, type Exchange, QueueEntry, type Vhost } from '../catalog/entities.ts';
import type { MessageParts } from '../codec/message.ts';
import type { AnyMatcher, Demand, RemoteBinding } from './demand.ts';
import type { Matches, Routable } from './matchers/matcher.ts';
import { delayOf } from './routing-headers.ts';

const NO_BYTES: Buffer = Buffer.alloc(0);

/** Follows a message through exchanges to its queues. Each is visited once, so cycles and diamonds give one copy. */
export class Walk implements Matches<Binding | RemoteBinding> {
  /** The result: the first `queueCount` of these, each marked with `visit`. */
  readonly queues: QueueEntry[] = [];
  queueCount = 0;
  visit = 0;
  /** What the result depended on. */
  readKey = false;
  readHeaders = false;
  private readonly exchanges: Exchange[] = [];
  private exchangeCount = 0;
  private hasMatched = false;
  private readonly routable: Routable = {
    bytes: NO_BYTES,
    keyStart: 0,
    keyEnd: 0,
    headerBytes: NO_BYTES,
    headersStart: -1,
    headersEnd: -1,
    propertiesStart: 0,
    propertiesEnd: 0,
  };

  /** `subscribers` gets whatever passes through `amq.pubsub`, if Redis is served. */
  constructor(
    private readonly subscribers: QueueEntry | undefined,
    private readonly demand: Demand | undefined,
  ) {}

  exchangeNamed(vhost: Vhost, name: string): Exchange | undefined {
    return vhost.exchanges.get(name) ?? this.demand?.exchange(vhost, name);
  }

  begin(): void {
    this.visit++;
    this.queueCount = this.exchangeCount = 0;
    this.readKey = this.readHeaders = false;
  }

  run(start: Exchange, message: MessageParts, copyKeys: Buffer[] | undefined): void {
    this.begin();
    const { routable } = this;
    routable.headerBytes = message.head.bytes;
    routable.headersStart = message.properties.headersStart;
    routable.headersEnd = message.properties.headersEnd;
    routable.propertiesStart = message.propertiesStart;
    routable.propertiesEnd = message.propertiesEnd;
    this.addExchange(start);
    for (let i = 0; i < this.exchangeCount; i++) {
      const exchange = this.exchanges[i];
      if (exchange.delayStore !== undefined && this.isHeldBy(exchange.delayStore, message)) continue;
      if (exchange.isBridge) this.addQueue(this.subscribers);
      this.hasMatched = false;
      this.match(exchange, message.head.bytes, message.keyStart, message.addressEnd);
      if (copyKeys !== undefined) for (const key of copyKeys) this.match(exchange, key, 0, key.length);
      const { alternate } = exchange.options;
      if (!this.hasMatched && alternate !== undefined) this.addExchange(this.exchangeNamed(exchange.vhost, alternate));
    }
  }

  add(binding: Binding | RemoteBinding): void {
    const target = binding.target ?? this.targetOf(binding.definition);
    if (target === undefined) return;
    this.hasMatched = true;
    if (target instanceof QueueEntry) this.addQueue(target);
    else this.addExchange(target);
  }

  addQueue(queue: QueueEntry | undefined): void {
    if (queue === undefined || queue.visit === this.visit) return;
    queue.visit = this.visit;
    this.queues[this.queueCount++] = queue;
  }

  /** This broker's own queue is the logical queue, wherever the binding was made. */
  private queueNamed(vhost: Vhost, name: string): QueueEntry | undefined {
    return vhost.queues.get(name) ?? this.demand?.queue(vhost, name);
  }

  private targetOf({ destinationKind, destination }: BindingDefinition): QueueEntry | Exchange | undefined {
    const { vhost } = this.exchanges[0];
    return destinationKind === 'queue' ? this.queueNamed(vhost, destination) : this.exchangeNamed(vhost, destination);
  }

  private addExchange(exchange: Exchange | undefined): void {
    if (exchange === undefined || exchange.visit === this.visit) return;
    exchange.visit = this.visit;
    this.exchanges[this.exchangeCount++] = exchange;
  }

  private isHeldBy(delayStore: QueueEntry, message: MessageParts): boolean {
    this.readHeaders = true;
    const isDelayed = delayOf(message) > 0;
    if (isDelayed) this.addQueue(delayStore);
    return isDelayed;
  }

  private match(exchange: Exchange, bytes: Buffer, keyStart: number, keyEnd: number): void {
    if (exchange.definition.name === '') {
      this.readKey = true;
      this.addQueue(this.queueNamed(exchange.vhost, bytes.toString('utf8', keyStart, keyEnd)));
      return;
    }
    this.routable.bytes = bytes;
    this.routable.keyStart = keyStart;
    this.routable.keyEnd = keyEnd;
    const matchers = this.demand?.matchersOf(exchange);
    if (!matchers) this.ask(exchange.matcher as AnyMatcher);
    else for (const matcher of matchers) this.ask(matcher);
  }

  private ask(matcher: AnyMatcher): void {
    this.readKey ||= matcher.readsKey;
    this.readHeaders ||= matcher.readsHeaders;
    matcher.match(this.routable, this);
  }
}
