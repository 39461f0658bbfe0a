/**
 * Runs on a worker, and does for a user of the HTTP API what that user could do over AMQP. Each request gets a channel
 * without a socket, so that it meets the same permissions and checks, in the same code.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { ChannelMethods } from '../../amqp/channel-methods.ts';
import { Incoming } from '../../amqp/incoming.ts';
import type { Outbox } from '../../amqp/outbox.ts';
import { Publishing } from '../../amqp/publishing.ts';
import { ChannelScope, type Session } from '../../amqp/session.ts';
import { Tally } from '../../amqp/tally.ts';
import { Grant } from '../../auth/grant.ts';
import { NO_ARGUMENTS } from '../../catalog/definitions.ts';
import { AmqpError, type ReplyName } from '../../codec/errors.ts';
import { decodeMethod } from '../../codec/method-codec.ts';
import { PublishCredit } from '../../queue/wire/publisher.ts';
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
  /** There is an actor for each letter. */
  publish(actors: Actor[], letters: PackedLetters): Promise<Fate[]>;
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
  const session: Session = {
    id: SESSION_ID,
    worker,
    outbox: NO_OUTBOX,
    client: { user: user.name, ...CLIENT },
    vhost,
    grant: new Grant(user, vhost),
    credit: new PublishCredit(),
    exclusiveQueues: new Set(),
    halfSentBytes: 0,
    uncommittedBytes: 0,
    nowMs: worker.clock.now(),
  };
  return new ChannelScope(0, session);
}

/** One mandatory publish, whose fate is kept instead of being sent. */
class Posting extends Publishing {
  private isReturned = false;

  get fate(): Fate {
    return this.hasRefusal ? 'refused' : this.isReturned ? 'unroutable' : 'routed';
  }

  override confirmed(_tag: number, refused: readonly number[]): void {
    this.hasRefusal = refused.length > 0;
  }

  override returned(): void {
    this.isReturned = true;
  }
}

/** `bounds[at]` is where the letter starts. */
async function post(worker: WorkerContext, actor: Actor, region: Region, bounds: number[], at: number): Promise<Fate> {
  // What is left of the arena is for reading messages back, without which it could not drain.
  while (worker.arena.isTight) await sleep(ARENA_WAIT_MS);
  const scope = openScope(worker, actor);
  const incoming = new Incoming(scope.session);
  const posting = new Posting(scope);
  const tally = new Tally(posting.publisher, worker.counters.totals);
  try {
    posting.startConfirms();
    incoming.method(region, bounds[at], bounds[at + 1]);
    const hasBody = incoming.header(region, bounds[at + 1], bounds[at + 2]);
    posting.prepare(incoming.parts, false);
    if (hasBody) incoming.body(region, bounds[at + 2], bounds[at + 3]);
    posting.publish(incoming.parts, posting.route(incoming.parts), incoming.flags);
    tally.weigh(1, bounds[at + 3] - bounds[at + 2]);
  } finally {
    await posting.publisher.close();
    tally.close();
  }
  return posting.fate;
}

function fateOf(error: unknown): Fate {
  if (error instanceof AmqpError) return [error.reply, error.detail];
  throw error;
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
    publish(actors, { bytes, bounds }) {
      worker.catchUp();
      const region = new Region(asBuffer(bytes));
      return Promise.all(actors.map((actor, at) => post(worker, actor, region, bounds, 3 * at).catch(fateOf)));
    },
    ping() {},
  };
}
