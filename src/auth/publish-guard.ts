import type { Catalog } from '../catalog/catalog.ts';
import type { Exchange } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import type { MessageParts } from '../codec/message.ts';
import { ByteMap } from '../routing/byte-map.ts';
import type { Grant } from './grant.ts';

/** Addresses remembered for one channel. */
const MAX_REMEMBERED = 256;
/** Neither a message's CC and BCC nor the frames that a channel has kept can wait for a later turn, so they have a limit. */
const MAX_TURN_MS = 250;
const MAX_KEY_BYTES = 255;

/** Checks one channel's publishes. A user who may write everything pays two comparisons for it. */
export class PublishGuard {
  private generation = -1;
  private isUnrestricted = false;
  /** The latest exchange that may be written with any key. */
  private open: Exchange | undefined;
  /** The raw addresses that have passed. One that passed on its exchange alone is not among them. */
  private passed: ByteMap<Exchange> | undefined;

  constructor(
    private readonly catalog: Catalog,
    private readonly grant: Grant,
  ) {}

  /** Throws ACCESS_REFUSED. `copyKeys` are those of CC and BCC. */
  check(exchange: Exchange, message: MessageParts, copyKeys: Buffer[] | undefined): void {
    if (this.generation !== this.catalog.accessGeneration) this.refresh();
    if (!this.isUnrestricted && exchange !== this.open) this.checkRestricted(exchange, message, copyKeys);
  }

  private refresh(): void {
    const { user, vhost, isValid } = this.grant;
    this.generation = this.catalog.accessGeneration;
    this.isUnrestricted =
      isValid && vhost.permissions.get(user.name)?.write === '.*' && !vhost.topicPermissions.has(user.name);
    this.open = this.passed = undefined;
  }

  private checkRestricted(exchange: Exchange, message: MessageParts, copyKeys: Buffer[] | undefined): void {
    const { grant } = this;
    const { head, addressStart, keyStart, addressEnd } = message;
    if (this.passed?.get(head.bytes, addressStart, addressEnd) !== exchange) {
      grant.check('write', 'exchange', exchange.definition.name);
      if (grant.topics('write', exchange.definition.name) === undefined) {
        this.open = exchange;
        return;
      }
      this.checkKey(exchange, head.bytes.subarray(keyStart, addressEnd));
      if (this.passed === undefined || this.passed.size >= MAX_REMEMBERED) this.passed = new ByteMap();
      this.passed.set(head.bytes, addressStart, addressEnd, exchange);
    }
    if (copyKeys !== undefined) for (const key of copyKeys) this.checkKey(exchange, key);
  }

  private checkKey(exchange: Exchange, key: Buffer): void {
    if (this.grant.spentMs > MAX_TURN_MS || key.length > MAX_KEY_BYTES)
      throw new AmqpError('PRECONDITION_FAILED', 'routing keys take too long to check against topic permissions');
    this.grant.checkTopic('write', exchange, key.toString());
  }
}
