import type { Catalog } from '../catalog/catalog.ts';
import type { FieldTable } from '../codec/field-table.ts';
import { bodyStartOf, MessageParts, PERSISTENT_MODE } from '../codec/message.ts';
import { encodeProperties } from '../codec/properties.ts';
import type { Clock } from '../queue/clock.ts';
import { PublishCredit, Publisher } from '../queue/wire/publisher.ts';
import type { Switchboard } from '../queue/wire/switchboard.ts';
import { type Leg, NO_ROUTE, SUBSCRIBERS_PARTITION } from '../routing/route.ts';
import type { ExchangeRoutes, Router } from '../routing/router.ts';
import type { Arena } from '../shared-memory/arena.ts';
import { Region } from '../shared-memory/region.ts';
import { Stretch } from './records.ts';

export interface InjectorParts {
  readonly arena: Arena;
  readonly catalog: Catalog;
  readonly clock: Clock;
  readonly router: Router;
  readonly switchboard: Switchboard;
}

const PLAIN_PROPERTIES = encodeProperties({ deliveryMode: PERSISTENT_MODE });
const MAX_ADDRESS_BYTES = 512;

const leadsToQueues = (leg: Leg): boolean => leg.partition !== SUBSCRIBERS_PARTITION;

/** Publishes persistent messages that no AMQP client sent to one of the built-in exchanges. */
export class Injector {
  readonly credit = new PublishCredit();
  readonly publisher: Publisher;
  /** Where the latest message's body lies: in the arena, if it was laid to rest. */
  readonly body = new Stretch();
  private readonly message = new MessageParts();
  /** The exchange's name, and room for a key and plain properties after it. */
  private readonly head = Region.ofSize(MAX_ADDRESS_BYTES + PLAIN_PROPERTIES.length);
  private readonly keyAt: number;

  constructor(
    private readonly parts: InjectorParts,
    exchange: string,
    /** A message that none of these takes is not copied. */
    private readonly takers: 'all' | 'queues',
    confirmed: (tag: number, refused: readonly number[]) => void,
  ) {
    this.publisher = new Publisher(parts.switchboard, this.credit, { confirmed, returned: () => {} }, true);
    this.head.bytes[0] = this.head.bytes.write(exchange, 1);
    this.keyAt = this.head.bytes[0] + 1;
  }

  publish(key: Uint8Array, headers: FieldTable | undefined, body: Region, start: number, end: number): void {
    const { arena, catalog, clock, router } = this.parts;
    const { message, head, keyAt } = this;
    head.bytes[keyAt] = key.length;
    head.bytes.set(key, keyAt + 1);
    message.head = head;
    message.addressEnd = message.propertiesStart = keyAt + 1 + key.length;
    head.bytes.set(PLAIN_PROPERTIES, message.propertiesStart);
    message.propertiesEnd = message.propertiesStart + PLAIN_PROPERTIES.length;
    if (headers === undefined) message.scan();
    else message.rewrite({ deliveryMode: PERSISTENT_MODE, headers, timestamp: BigInt(Math.floor(clock.now() / 1000)) });
    message.body = body;
    message.bodyStart = start;
    message.bodyEnd = end;
    const from = router.exchangeOf(catalog.defaultVhost, message) as ExchangeRoutes;
    const route = router.route(from, message, undefined);
    if (this.takers === 'all' ? route.legs.length > 0 : route.legs.some(leadsToQueues)) {
      const offset = message.store(arena, clock.now());
      this.body.set(arena.allocated, bodyStartOf(arena.allocated, offset), end - start);
      this.publisher.publish(route, 0, arena.allocated, offset);
    } else {
      this.body.set(body, start, end - start);
      this.publisher.publish(NO_ROUTE, 0, body, 0);
    }
    message.close();
  }
}
