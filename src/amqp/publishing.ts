import { PublishGuard } from '../auth/publish-guard.ts';
import { describe } from '../catalog/definitions.ts';
import { notFound, Traffic } from '../catalog/entities.ts';
import { AmqpError, ReplyCode } from '../codec/errors.ts';
import type { MessageParts } from '../codec/message.ts';
import { encodeMethodFrame } from '../codec/method-codec.ts';
import { checkTable } from '../codec/table-scan.ts';
import { Publisher, type PublishListener } from '../queue/wire/publisher.ts';
import { Verdict } from '../queue/wire/to-connection.ts';
import type { Route } from '../routing/route.ts';
import { copyKeysOf, hideBlindKeys } from '../routing/routing-headers.ts';
import type { Region } from '../shared-memory/region.ts';
import { addressOf } from './fetch.ts';
import { DIRECT_REPLY_TO } from './queue-methods.ts';
import type { ChannelScope } from './session.ts';

const DIRECT_REPLY_TO_BYTES = Buffer.from(DIRECT_REPLY_TO);

/** A channel's publishes: it checks and routes them, and sends the confirms and returns. */
export class Publishing implements PublishListener {
  readonly publisher: Publisher;
  /** Set when a queue turns a message away. */
  hasRefusal = false;
  /** The publisher's tag when confirms were switched on, and the client's latest tag that has been confirmed. */
  private tagBase = 0;
  private confirmedTag = 0;
  private readonly guard: PublishGuard;
  private copyKeys: Buffer[] | undefined;
  private knownRoute: Route | undefined;
  /** That of the exchange from which the latest route was found. */
  private traffic = new Traffic(0);

  constructor(private readonly scope: ChannelScope) {
    this.publisher = new Publisher(scope.session.worker.switchboard, scope.session.credit, this, false);
    this.guard = new PublishGuard(scope.session.worker.catalog, scope.session.grant);
  }

  startConfirms(): void {
    if (!this.publisher.wantsConfirms) this.tagBase = this.publisher.tag;
    this.publisher.wantsConfirms = true;
  }

  /**
   * Checks the properties as soon as they arrive, and makes the two changes that the broker ever makes to them.
   * `isRepeat` says that the message has the address of the one before, and that the router has not been used since.
   */
  prepare(message: MessageParts, isRepeat: boolean): void {
    const { headersStart, headersEnd, expirationStart, userIdStart, replyToStart, replyToEnd } = message.properties;
    if (expirationStart >= 0) checkExpiration(message);
    if (userIdStart >= 0) this.checkUser(message);
    const mayHaveCopies = headersStart >= 0 && checkTable(message.head.bytes, headersStart, headersEnd) <= 'BCC'.length;
    if (replyToEnd - replyToStart === DIRECT_REPLY_TO_BYTES.length) this.addressReplies(message);
    message.blindKeys = undefined;
    if (mayHaveCopies) hideBlindKeys(message);
    this.copyKeys = mayHaveCopies ? copyKeysOf(message) : undefined;
    if (!isRepeat || this.copyKeys !== undefined) this.knownRoute = undefined;
  }

  route(message: MessageParts): Route {
    const route = this.knownRoute ?? this.findRoute(message);
    this.traffic.published++;
    this.traffic.routed += route.queues.length;
    return route;
  }

  private findRoute(message: MessageParts): Route {
    const { vhost, worker, grant } = this.scope.session;
    const from = worker.router.exchangeOf(vhost, message);
    if (from === undefined) {
      const name = message.exchange.toString();
      grant.check('write', 'exchange', name);
      throw notFound('exchange', vhost.name, name);
    }
    this.guard.check(from.exchange, message, this.copyKeys);
    const { definition } = from.exchange;
    if (definition.internal) {
      throw new AmqpError('ACCESS_REFUSED', `cannot publish to internal ${describe('exchange', definition)}`);
    }
    from.exchange.traffic ??= new Traffic(this.scope.session.nowMs);
    this.traffic = from.exchange.traffic;
    const route = worker.router.route(from, message, this.copyKeys);
    if (this.copyKeys === undefined && !worker.router.hasReadHeaders) this.knownRoute = route;
    return route;
  }

  publish(message: MessageParts, route: Route, flags: number): void {
    const { worker, nowMs } = this.scope.session;
    const offset = route.legs.length > 0 || flags !== 0 ? message.store(worker.arena, nowMs) : 0;
    this.publisher.publish(route, flags, worker.arena.allocated, offset);
  }

  confirmed(tag: number, refused: readonly number[]): void {
    if (refused.length > 0) this.hasRefusal = true;
    if (!this.publisher.wantsConfirms) return;
    for (const refusedTag of refused) {
      this.confirm(refusedTag - this.tagBase - 1, true);
      this.confirm(refusedTag - this.tagBase, false);
    }
    this.confirm(tag - this.tagBase, true);
  }

  returned(verdict: Verdict, region: Region, offset: number, _tag: number): void {
    const { number, session } = this.scope;
    const replyText = verdict === Verdict.NO_QUEUE ? 'NO_ROUTE' : 'NO_CONSUMERS';
    const fields = { replyCode: ReplyCode[replyText], replyText, ...addressOf(region, offset) };
    session.outbox.sendWithContent(
      encodeMethodFrame(number, { name: 'basic.return', ...fields }),
      number,
      region,
      offset,
    );
  }

  private confirm(deliveryTag: number, isAck: boolean): void {
    if (deliveryTag <= this.confirmedTag) return;
    const multiple = deliveryTag > this.confirmedTag + 1;
    this.confirmedTag = deliveryTag;
    this.scope.send(
      isAck
        ? { name: 'basic.ack', deliveryTag, multiple }
        : { name: 'basic.nack', deliveryTag, multiple, requeue: false },
    );
  }

  private checkUser({ head, properties }: MessageParts): void {
    const claimed = head.bytes.toString('utf8', properties.userIdStart, properties.userIdEnd);
    const { user } = this.scope.session.grant;
    if (claimed === user.name || user.hasTag('impersonator')) return;
    throw new AmqpError(
      'PRECONDITION_FAILED',
      `user_id property set to '${claimed}' but authenticated user was '${user.name}'`,
    );
  }

  private addressReplies(message: MessageParts): void {
    const { replyToStart, replyToEnd } = message.properties;
    if (DIRECT_REPLY_TO_BYTES.compare(message.head.bytes, replyToStart, replyToEnd) !== 0) return;
    const { replyQueue } = this.scope;
    if (replyQueue === undefined) throw new AmqpError('PRECONDITION_FAILED', 'fast reply consumer does not exist');
    message.rewrite({ ...message.decodeProperties(), replyTo: Buffer.from(replyQueue) });
  }
}

const isDigit = (byte: number): boolean => byte >= 0x30 && byte <= 0x39;

function checkExpiration({ head, properties }: MessageParts): void {
  const { expirationStart: start, expirationEnd: end } = properties;
  let at = start;
  while (at < end && isDigit(head.bytes[at])) at++;
  if (at === end && end > start) return;
  const text = head.bytes.toString('latin1', start, end);
  if (/^(\+?\d+|-0+)$/.test(text)) return;
  const problem = /^-\d+$/.test(text) ? `{value_negative,${text}}` : 'no_integer';
  throw new AmqpError('PRECONDITION_FAILED', `invalid expiration '${text}': ${problem}`);
}
