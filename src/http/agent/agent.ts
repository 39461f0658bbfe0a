/**
 * Runs on a worker, and does for a user of the HTTP API what that user could do over AMQP. Each request gets a channel
 * without a socket, so that it meets the same permissions and checks, in the same code.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { ChannelMethods } from '../../amqp/channel-methods.ts';
import { Incoming } from '../../amqp/incoming.ts';
import type { Outbox } from '../../amqp/outbox.ts';
import { Publishing } from '../../amqp/publishing.ts';
import { ChannelScope, openSession } from '../../amqp/session.ts';
import { Tally } from '../../amqp/tally.ts';
import { Grant } from '../../auth/grant.ts';
import { NO_ARGUMENTS } from '../../catalog/definitions.ts';
import { AmqpError, type ReplyName } from '../../codec/errors.ts';
import { decodeMethod } from '../../codec/method-codec.ts';
import type { Verdict } from '../../queue/wire/to-connection.ts';
import { Region } from '../../shared-memory/region.ts';
import type { WorkerContext } from '../../transport/context.ts';
import type { PackedLetters } from './letters.ts';

export interface Actor {
  readonly user: string;
  readonly vhost: string;
}

/** `refused` is a nack, and a list is the error that would close a channel. */
export type Fate = 'routed' | 'unroutable' | 'refused' | [reply: ReplyName, detail: string];

export interface AgentCalls {
  /** `payload` is that of a method frame, about a queue, an exchange or a binding. */
  runMethod(actor: Actor, payload: Uint8Array): Promise<void>;
  publish(actor: Actor, letters: PackedLetters): Promise<Fate[]>;
  ping(): void;
}

/** No connection has it, so every exclusive queue is another's. */
const SESSION_ID = -1;
const ARENA_WAIT_MS = 5;
const NO_OUTBOX = { send() {} } as unknown as Outbox;
const CLIENT = {
  mechanism: 'PLAIN',
  properties: NO_ARGUMENTS,
  wantsCancelNotices: false,
  wantsBlockedNotices: false,
  expectsLiveQos: false,
};

const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

function openScope(worker: WorkerContext, actor: Actor): ChannelScope {
  const [user, vhost] = [worker.catalog.users.get(actor.user), worker.catalog.vhosts.get(actor.vhost)];
  if (user === undefined || vhost === undefined)
    throw new AmqpError('ACCESS_REFUSED', 'the user or the vhost has just been deleted');
  const [client, grant] = [{ user: user.name, ...CLIENT }, new Grant(user, vhost)];
  return new ChannelScope(0, openSession({ id: SESSION_ID, worker, outbox: NO_OUTBOX, client, grant }));
}

/** Mandatory publishes, whose fates are kept instead of being sent. */
class Posting extends Publishing {
  /** By tag, those that no queue took. */
  readonly mishaps = new Map<number, Fate>();

  override confirmed(_tag: number, refused: readonly number[]): void {
    for (const tag of refused) this.mishaps.set(tag, 'refused');
  }

  override returned(_verdict: Verdict, _region: Region, _offset: number, tag: number): void {
    this.mishaps.set(tag, 'unroutable');
  }
}

function fateOf(error: unknown): Fate {
  if (error instanceof AmqpError) return [error.reply, error.detail];
  throw error;
}

/** As one channel would publish them, except that a mistake fails its own letter only. */
async function post(scope: ChannelScope, { bytes, bounds }: PackedLetters): Promise<Fate[]> {
  const { arena, counters } = scope.session.worker;
  const region = new Region(asBuffer(bytes));
  const incoming = new Incoming(scope.session);
  const posting = new Posting(scope);
  const { publisher } = posting;
  const tally = new Tally(publisher, counters.totals);
  /** Each letter's tag, or why it has none. */
  const outcomes: (number | Fate)[] = [];
  posting.startConfirms();
  for (let at = 0; at + 3 < bounds.length; at += 3) {
    // What is left of the arena is for reading messages back, without which it could not drain.
    while (arena.isTight) await Promise.all([publisher.drain(), sleep(ARENA_WAIT_MS)]);
    try {
      incoming.method(region, bounds[at], bounds[at + 1]);
      const hasBody = incoming.header(region, bounds[at + 1], bounds[at + 2]);
      posting.prepare(incoming.parts, false);
      if (hasBody) incoming.body(region, bounds[at + 2], bounds[at + 3]);
      posting.publish(incoming.parts, posting.route(incoming.parts), incoming.flags);
      tally.weigh(1, bounds[at + 3] - bounds[at + 2]);
      outcomes.push(publisher.tag);
    } catch (error) {
      outcomes.push(fateOf(error));
    }
  }
  await publisher.close();
  tally.close();
  return outcomes.map((outcome) =>
    typeof outcome === 'number' ? (posting.mishaps.get(outcome) ?? 'routed') : outcome,
  );
}

export function createAgent(worker: WorkerContext): AgentCalls {
  return {
    async runMethod(actor, payload) {
      worker.catchUp();
      const methods = new ChannelMethods(openScope(worker, actor));
      try {
        await methods.run(decodeMethod(asBuffer(payload), 0, payload.length));
      } finally {
        await methods.close();
      }
    },
    publish(actor, letters) {
      worker.catchUp();
      return post(openScope(worker, actor), letters);
    },
    ping() {},
  };
}
