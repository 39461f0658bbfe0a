import type { Request } from '../codec/resp-reader.ts';
import { failure, type Protocol, pushesOf, type Reply, status } from '../codec/resp-reply.ts';
import type { Topic } from '../pubsub/topics.ts';
import { type Endpoints, endpointsOf, hostAndPort } from '../transport/endpoints.ts';
import type { Client } from './client.ts';
import { arityError, type Call, CommandError, hasFlag } from './commands/command.ts';
import { findCall } from './commands/index.ts';
import type { Transaction } from './commands/transaction.ts';
import type { RespContext } from './context.ts';
import { Identity } from './identity.ts';
import { Muting } from './muting.ts';
import { Subscriptions } from './subscriptions.ts';

const QUEUED = status('QUEUED');
const SKIP_WORDS = ['client', 'reply', 'skip'];

/** Anything but a client's mistake is a fault of the broker's, and goes on up. */
function mistakeOf(error: unknown): string {
  if (error instanceof CommandError) return error.message;
  throw error;
}

/** What a Redis client has said about itself and asked for, and the running of its commands. */
export class Session {
  readonly id: number;
  readonly endpoints: Endpoints;
  readonly address: string;
  readonly localAddress: string;
  readonly openedAtMs: number;
  readonly library = { 'lib-name': '', 'lib-ver': '' };
  readonly muting = new Muting();
  readonly identity = new Identity(this);
  readonly subscriptions: Subscriptions;
  protocol: Protocol = 2;
  name = '';
  database = 0;
  /** Defined from MULTI until EXEC has ended. */
  transaction: Transaction | undefined;
  lastCommand = 'NULL';
  activeAtMs = 0;

  constructor(
    readonly client: Client,
    readonly worker: RespContext,
  ) {
    const endpoints = endpointsOf(client.socket);
    this.endpoints = endpoints;
    this.id = worker.hub.board.increment('lastClientId');
    this.address = hostAndPort(endpoints.address, endpoints.port);
    this.localAddress = hostAndPort(endpoints.localAddress, endpoints.localPort);
    this.openedAtMs = worker.clock.now();
    this.subscriptions = new Subscriptions(client, worker);
    this.reset();
    this.touch();
  }

  get user(): string | undefined {
    return this.identity.user?.name;
  }

  /** RESP2 cannot tell a reply from a message, so it allows a subscriber only a few commands. */
  get isInSubscribedMode(): boolean {
    return this.protocol === 2 && this.isSubscribed;
  }

  get isSubscribed(): boolean {
    return this.subscriptions.count > 0;
  }

  touch(): void {
    this.activeAtMs = this.worker.clock.now();
  }

  /** Turns the client away if the broker has too many connections. */
  checkRoom(): void {
    const { worker } = this;
    const { maxConnections } = worker.settings;
    if (worker.connectionCount() <= maxConnections) return;
    worker.log('warn', { peer: this.address, maxConnections }, 'refused a Redis client: too many connections');
    this.reply(failure('ERR max number of clients reached'));
    this.client.close();
  }

  reset(): void {
    this.subscriptions.clear();
    this.protocol = 2;
    this.name = '';
    this.database = 0;
    this.transaction = undefined;
    this.muting.isOff = false;
    this.identity.reset();
  }

  /** True if the publish needs nothing but its count sent back. One that the client itself receives must follow its reply. */
  mayPipeline(request: Request, kind: 'publish' | 'spublish'): boolean {
    if (this.transaction !== undefined) return false;
    this.lastCommand = kind;
    const needsNoCheck = kind === 'publish' && this.identity.rights.writesAll && !this.isSubscribed;
    return needsNoCheck || this.mayPipelineTo(request, kind);
  }

  /** Takes a CLIENT REPLY SKIP, which has no reply and so need not wait for the publishes before it. */
  takesSkip(request: Request): boolean {
    if (this.user === undefined || this.transaction !== undefined || this.isInSubscribedMode) return false;
    if (!request.is(SKIP_WORDS)) return false;
    this.lastCommand = 'client|reply';
    this.muting.skipNext();
    return true;
  }

  /** Runs a command and sends its reply. Returns a promise if that takes other threads. */
  run(words: string[]): Promise<void> | undefined {
    this.muting.startAlone();
    const reply = this.dispatch(words);
    if (reply instanceof Promise) return reply.then((late) => this.reply(late));
    this.reply(reply);
    return undefined;
  }

  /** Runs a command that has passed its checks. A mistake becomes its reply. */
  attempt(call: Call): Reply | Promise<Reply> {
    try {
      this.checkRights(call);
      const reply = call.command.run(this, call.args);
      return reply instanceof Promise ? reply.catch((error) => failure(mistakeOf(error))) : reply;
    } catch (error) {
      return failure(mistakeOf(error));
    }
  }

  /** Whether a queued command may still run. */
  permits(call: Call): boolean {
    try {
      this.checkRights(call);
      return true;
    } catch (error) {
      mistakeOf(error);
      return false;
    }
  }

  reply(reply: Reply): void {
    this.client.send(this.muting.isMuted ? pushesOf(reply) : reply, this.protocol);
  }

  private mayPipelineTo(request: Request, kind: 'publish' | 'spublish'): boolean {
    const { rights } = this.identity;
    const { bytes } = request.region;
    const start = request.startOf(1);
    const end = request.endOf(1);
    if (rights.grant?.isSpent || !rights.mayPublish(bytes, start, end)) return false;
    if (kind === 'spublish' && !this.worker.hub.cluster.map.ownsChannel(bytes, start, end)) return false;
    if (!this.isSubscribed) return true;
    const matched: Topic[] = [];
    this.worker.hub.topics.match(bytes, start, end, kind === 'spublish', matched);
    return this.protocol === 3 && !matched.some((topic) => topic.subscribers.has(this.client));
  }

  private dispatch(words: string[]): Reply | Promise<Reply> {
    let call: Call | undefined;
    try {
      call = findCall(words);
      this.check(call, words.length);
      if (this.transaction !== undefined && !hasFlag(call.command, 'not_queued')) {
        this.checkRights(call);
        this.transaction.add(call);
        return QUEUED;
      }
    } catch (error) {
      return this.refuse(call, mistakeOf(error));
    } finally {
      this.lastCommand = call?.command.name ?? 'NULL';
    }
    return this.attempt(call);
  }

  /** In Redis's order, which decides the error when several apply. */
  private check({ command }: Call, wordCount: number): void {
    const { name, arity } = command;
    if (arity > 0 ? wordCount !== arity : wordCount < -arity) throw arityError(name);
    if (this.user === undefined && !hasFlag(command, 'no_auth')) throw new CommandError(this.identity.refusal);
    if (this.transaction !== undefined && hasFlag(command, 'no_multi'))
      throw new CommandError('ERR Command not allowed inside a transaction');
    if (this.isInSubscribedMode && !hasFlag(command, 'subscribed')) {
      const allowed = '(P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET';
      throw new CommandError(`ERR Can't execute '${name}': only ${allowed} are allowed in this context`);
    }
  }

  /** What may change between MULTI and EXEC. */
  private checkRights({ command, args }: Call): void {
    this.client.server.checkAccess();
    if (hasFlag(command, 'admin')) this.identity.checkAdministrator(command.name);
    command.check?.(this, args);
  }

  /** A refused command spoils the transaction, and a refused EXEC ends it. */
  private refuse(call: Call | undefined, mistake: string): Reply {
    this.transaction?.spoil();
    if (call?.command.name !== 'exec') return failure(mistake);
    this.transaction = undefined;
    return failure(`EXECABORT Transaction discarded because of: ${mistake.replace(/^ERR /, '')}`);
  }
}
