import type { Catalog } from '../catalog/catalog.ts';
import type { Exchange } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import type { MessageParts } from '../codec/message.ts';
import { ByteMap } from '../routing/byte-map.ts';
import type { Grant } from './grant.ts';

/** Addresses remembered for one channel. */
const MAX_REMEMBERED = 256;
/** A message cannot be left half checked for a later turn, so there is a limit to what its CC and BCC may cost. */
const MAX_COPY_KEYS_MS = 250;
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
      grant.checkTopic('write', exchange, head.bytes.toString('utf8', keyStart, addressEnd));
      if (this.passed === undefined || this.passed.size >= MAX_REMEMBERED) this.passed = new ByteMap();
      this.passed.set(head.bytes, addressStart, addressEnd, exchange);
    }
    if (copyKeys === undefined) return;
    const deadlineMs = grant.spentMs + MAX_COPY_KEYS_MS;
    for (const key of copyKeys) {
      if (grant.spentMs > deadlineMs || key.length > MAX_KEY_BYTES)
        throw new AmqpError('PRECONDITION_FAILED', 'CC and BCC are too long to check against topic permissions');
      grant.checkTopic('write', exchange, key.toString());
    }
  }
}
