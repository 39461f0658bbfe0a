import { Request } from '../../codec/resp-reader.ts';
import { arrayOpening, NO_REPLY, OK, type Reply, sequence } from '../../codec/resp-reply.ts';
import { MiB } from '../../config/units.ts';
import { MAX_NAME_BYTES } from '../../pubsub/topics.ts';
import type { Session } from '../session.ts';
import { type Call, type Command, CommandError } from './command.ts';
import { sum } from './survey.ts';

const MAX_TRANSACTION_BYTES = 64 * MiB;
/** Roughly what holding a word costs beside its bytes. */
const WORD_OVERHEAD_BYTES = 64;
/** Their replies may be long, and are all made whether or not the client reads them. */
const MAX_OTHER_COMMANDS = 1000;
const PUBLISHES_PER_BURST = 1024;

const isPlainPublish = ({ command, args }: Call): boolean =>
  command.name.endsWith('publish') && args[0].length <= MAX_NAME_BYTES;

/** The commands between MULTI and EXEC. They run in order, but other clients' commands may come between them. */
export class Transaction {
  readonly calls: Call[] = [];
  sizeBytes = 0;
  isSpoiled = false;
  private otherCount = 0;

  add(call: Call): void {
    if (this.isSpoiled) return;
    this.sizeBytes += sum(call.args.map((word) => word.length + WORD_OVERHEAD_BYTES));
    if (this.sizeBytes > MAX_TRANSACTION_BYTES)
      throw new CommandError(`ERR a transaction may hold at most ${MAX_TRANSACTION_BYTES} bytes`);
    if (!isPlainPublish(call) && ++this.otherCount > MAX_OTHER_COMMANDS)
      throw new CommandError(`ERR a transaction may hold at most ${MAX_OTHER_COMMANDS} commands besides publishes`);
    this.calls.push(call);
  }

  /** Makes EXEC run nothing. */
  spoil(): void {
    this.isSpoiled = true;
  }
}

/** Each reply is sent as it is made, in the protocol of that moment. Publishes in a row share a round trip and a sync. */
async function runAll(session: Session, calls: Call[]): Promise<void> {
  const mayJoinBurst = (call: Call): boolean => isPlainPublish(call) && session.permits(call);
  session.reply(arrayOpening(calls.length));
  for (let at = 0; at < calls.length;) {
    const burst: Request[] = [];
    for (; at < calls.length && burst.length < PUBLISHES_PER_BURST && mayJoinBurst(calls[at]); at++)
      burst.push(Request.of([calls[at].command.name, ...calls[at].args]));
    session.reply(
      burst.length > 0 ? sequence(await session.client.publishAlone(burst)) : await session.attempt(calls[at++]),
    );
  }
}

async function exec(session: Session): Promise<Reply> {
  const { transaction } = session;
  if (transaction === undefined) throw new CommandError('ERR EXEC without MULTI');
  if (!transaction.isSpoiled) await runAll(session, transaction.calls);
  session.transaction = undefined;
  if (transaction.isSpoiled) throw new CommandError('EXECABORT Transaction discarded because of previous errors.');
  return NO_REPLY;
}

export const TRANSACTION_COMMANDS: Command[] = [
  {
    name: 'multi',
    arity: 1,
    summary: 'Starts to queue commands.',
    flags: ['not_queued'],
    run(session) {
      if (session.transaction !== undefined) throw new CommandError('ERR MULTI calls can not be nested');
      session.transaction = new Transaction();
      return OK;
    },
  },
  { name: 'exec', arity: 1, summary: 'Runs the queued commands in order.', flags: ['not_queued'], run: exec },
  {
    name: 'discard',
    arity: 1,
    summary: 'Drops the queued commands.',
    flags: ['not_queued'],
    run(session) {
      if (session.transaction === undefined) throw new CommandError('ERR DISCARD without MULTI');
      session.transaction = undefined;
      return OK;
    },
  },
];
