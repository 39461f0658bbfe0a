import { map, OK, type Protocol, type Reply, status } from '../../codec/resp-reply.ts';
import type { Session } from '../session.ts';
import { checkLabel } from './client.ts';
import { modeOf } from './cluster.ts';
import { arityError, type Command, CommandError, parseInteger, quoted, syntaxError } from './command.ts';

/** Libraries choose their commands by this number, and 7.2 has all that Leveret serves. */
export const REDIS_VERSION = '7.2.0';
/** As in Redis, channels are the same in all of them. */
export const DATABASE_COUNT = 16;

function hello(session: Session, [version, ...options]: string[]): Reply | Promise<Reply> {
  const protocol =
    version === undefined
      ? session.protocol
      : parseInteger(version, 'Protocol version is not an integer or out of range');
  if (protocol !== 2 && protocol !== 3) throw new CommandError('NOPROTO unsupported protocol version');
  let credentials: [string, string] | undefined;
  let { name } = session;
  for (let at = 0; at < options.length;) {
    const option = options[at++];
    if (/^auth$/i.test(option) && at + 1 < options.length) credentials = [options[at++], options[at++]];
    else if (/^setname$/i.test(option) && at < options.length) name = checkLabel('Client names', options[at++]);
    else throw new CommandError(`ERR Syntax error in HELLO option ${quoted(option)}`);
  }
  const login = credentials && session.identity.logIn(...credentials);
  return login?.then(() => greet(session, protocol, name)) ?? greet(session, protocol, name);
}

function greet(session: Session, protocol: Protocol, name: string): Reply {
  if (session.user === undefined) {
    throw new CommandError(
      'NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> ' +
        '<pass> option can be used to authenticate the client and select the RESP protocol version at the same time',
    );
  }
  session.name = name;
  session.protocol = protocol;
  const { id } = session;
  return map({
    server: 'redis',
    version: REDIS_VERSION,
    proto: protocol,
    id,
    mode: modeOf(session),
    role: 'master',
    modules: [],
  });
}

export const CONNECTION_COMMANDS: Command[] = [
  {
    name: 'hello',
    arity: -1,
    usage: '[protover] [AUTH username password] [SETNAME name]',
    summary: 'Chooses the protocol version, and may log in and name the connection.',
    flags: ['no_auth'],
    run: hello,
  },
  {
    name: 'auth',
    arity: -2,
    usage: '[username] password',
    summary: 'Logs in as a user of the broker.',
    flags: ['no_auth'],
    run(session, args) {
      if (args.length > 2) throw syntaxError();
      const [user, password] = args.length === 2 ? args : ['default', args[0]];
      return session.identity.logIn(user, password)?.then(() => OK) ?? OK;
    },
  },
  {
    name: 'ping',
    arity: -1,
    usage: '[message]',
    summary: 'Answers with PONG, or with the message.',
    flags: ['subscribed'],
    run(session, args) {
      if (args.length > 1) throw arityError('ping');
      return session.isInSubscribedMode ? ['pong', args[0] ?? ''] : (args[0] ?? status('PONG'));
    },
  },
  { name: 'echo', arity: 2, usage: 'message', summary: 'Answers with the message.', run: (_, [message]) => message },
  {
    name: 'select',
    arity: 2,
    usage: 'index',
    summary: 'Notes a database number, which has no effect on channels.',
    run(session, [word]) {
      const index = parseInteger(word);
      if (index !== (index | 0))
        throw new CommandError('ERR value is out of range, value must between -2147483648 and 2147483647');
      if (index < 0 || index >= DATABASE_COUNT) throw new CommandError('ERR DB index is out of range');
      session.database = index;
      return OK;
    },
  },
  {
    name: 'reset',
    arity: 1,
    summary: 'Puts the connection back as it was when it opened.',
    flags: ['no_auth', 'not_queued', 'subscribed'],
    run(session) {
      session.reset();
      return status('RESET');
    },
  },
  {
    name: 'quit',
    arity: -1,
    summary: 'Closes the connection after its replies.',
    flags: ['no_auth', 'not_queued', 'subscribed'],
    run({ client }) {
      client.close();
      return OK;
    },
  },
];
