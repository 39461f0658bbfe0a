import { OK, type Reply, verbatim } from '../../codec/resp-reply.ts';
import type { Session } from '../session.ts';
import { type Command, CommandError, parseInteger, quoted, syntaxError, toWord } from './command.ts';
import { defineSurvey, sessionsOf, sum } from './survey.ts';

/** No client is of the last three. */
const CLIENT_TYPES = ['normal', 'pubsub', 'master', 'replica', 'slave'];

/** A client must meet every condition that is given. */
interface Filter {
  readonly ids?: number[];
  readonly exceptId?: number;
  readonly type?: string;
  readonly address?: string;
  readonly localAddress?: string;
  readonly user?: string;
  readonly minAgeSeconds?: number;
}

const secondsSince = ({ worker }: Session, thenMs: number): number => Math.floor((worker.clock.now() - thenMs) / 1000);

function select(sessions: Session[], filter: Filter): Session[] {
  const ids = filter.ids && new Set(filter.ids);
  const meets = (wanted: string | undefined, actual: string | undefined) => wanted === undefined || wanted === actual;
  return sessions.filter(
    (session) =>
      (ids?.has(session.id) ?? true) &&
      session.id !== filter.exceptId &&
      meets(filter.type, session.isSubscribed ? 'pubsub' : 'normal') &&
      meets(filter.address, session.address) &&
      meets(filter.localAddress, session.localAddress) &&
      meets(filter.user, session.user) &&
      (filter.minAgeSeconds === undefined || secondsSince(session, session.openedAtMs) >= filter.minAgeSeconds),
  );
}

/** Fields that mean nothing here keep their places, as libraries parse them. */
function describe(session: Session): string {
  const { client, transaction } = session;
  const topics = session.subscriptions.byName;
  const inputBytes = client.reader.held.size;
  const outputBytes = client.output.queuedBytes;
  const transactionBytes = transaction?.sizeBytes ?? 0;
  const fields = {
    id: session.id,
    addr: session.address,
    laddr: session.localAddress,
    fd: -1,
    name: session.name,
    age: secondsSince(session, session.openedAtMs),
    idle: secondsSince(session, session.activeAtMs),
    flags: `${session.isSubscribed ? 'P' : ''}${transaction ? 'x' : ''}` || 'N',
    db: session.database,
    sub: topics.channel.size,
    psub: topics.pattern.size,
    ssub: topics.shard.size,
    multi: transaction?.calls.length ?? -1,
    qbuf: inputBytes,
    'qbuf-free': 0,
    'argv-mem': 0,
    'multi-mem': transactionBytes,
    obl: 0,
    oll: 0,
    omem: outputBytes,
    'tot-mem': inputBytes + outputBytes + transactionBytes,
    events: outputBytes > 0 ? 'rw' : 'r',
    cmd: session.lastCommand,
    user: toWord(session.user ?? '').replace(/[\0- ]/g, '?'),
    redir: -1,
    resp: session.protocol,
    ...session.library,
  };
  const words = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  return `${words.join(' ')}\n`;
}

const askLines = defineSurvey('lines', (server, filter: Filter) =>
  select(sessionsOf(server), filter).map((session) => ({ id: session.id, line: describe(session) })),
);

const askToKill = defineSurvey('kill', (server, { filter, callerId }: { filter: Filter; callerId: number }) => {
  const victims = select(sessionsOf(server), filter);
  for (const { id, client, address } of victims) {
    server.worker.log('info', { id, peer: address, callerId }, 'closed a Redis client for CLIENT KILL');
    if (id === callerId) client.close();
    else client.destroy();
  }
  return victims.length;
});

function parseType(word: string): string {
  if (CLIENT_TYPES.includes(word.toLowerCase())) return word.toLowerCase();
  throw new CommandError(`ERR Unknown client type ${quoted(word)}`);
}

function parseListFilter([option, ...values]: string[]): Filter {
  if (option === undefined) return {};
  if (/^type$/i.test(option) && values.length === 1) return { type: parseType(values[0]) };
  if (!/^id$/i.test(option) || values.length === 0) throw syntaxError();
  return { ids: values.map((id) => parseInteger(id, 'Invalid client ID')) };
}

function parsePositive(word: string, name: string, problem = `${name} should be greater than 0`): number {
  const value = parseInteger(word, problem);
  if (value <= 0) throw new CommandError(`ERR ${name} should be greater than 0`);
  return value;
}

function parseKillOption(caller: Session, option: string, value: string | undefined): Filter {
  if (value === undefined) throw syntaxError();
  switch (option.toLowerCase()) {
    case 'id':
      return { ids: [parsePositive(value, 'client-id')] };
    case 'maxage':
      return { minAgeSeconds: parsePositive(value, 'maxage', 'maxage is not an integer or out of range') };
    case 'type':
      return { type: parseType(value) };
    case 'addr':
      return { address: value };
    case 'laddr':
      return { localAddress: value };
    case 'user':
      return { user: caller.identity.userNamed(value) };
    case 'skipme':
      if (!/^(yes|no)$/i.test(value)) throw syntaxError();
      return { exceptId: /^yes$/i.test(value) ? caller.id : undefined };
    default:
      throw syntaxError();
  }
}

async function kill(session: Session, args: string[]): Promise<Reply> {
  const killAll = async (filter: Filter) => sum(await askToKill(session, { filter, callerId: session.id }));
  if (args.length === 1) {
    if ((await killAll({ address: args[0] })) === 0) throw new CommandError('ERR No such client');
    return OK;
  }
  const filter: Filter = { exceptId: session.id };
  for (let at = 0; at < args.length; at += 2) Object.assign(filter, parseKillOption(session, args[at], args[at + 1]));
  return killAll(filter);
}

/** The subcommands of CLIENT that describe and close connections. They see Redis clients only. */
export const CLIENT_LIST_COMMANDS: Command[] = [
  { name: 'client|info', arity: 2, summary: 'Describes this connection.', run: (me) => verbatim(describe(me)) },
  {
    name: 'client|list',
    arity: -2,
    usage: '[TYPE NORMAL|PUBSUB] [ID id...]',
    summary: 'Describes connections, with the sizes of their buffers.',
    async run(session, args) {
      const seesOthers = ['monitoring', 'administrator'].some((tag) => session.identity.user?.hasTag(tag));
      const filter = { ...parseListFilter(args), user: seesOthers ? undefined : (session.user ?? '') };
      const clients = (await askLines(session, filter)).flat().sort((a, b) => a.id - b.id);
      return verbatim(clients.map(({ line }) => line).join(''));
    },
  },
  {
    name: 'client|kill',
    arity: -3,
    usage: '[ip:port] [ID id] [TYPE type] [USER name] [ADDR ip:port] [LADDR ip:port] [SKIPME YES|NO] [MAXAGE seconds]',
    summary: 'Closes connections.',
    flags: ['admin'],
    run: kill,
  },
];
