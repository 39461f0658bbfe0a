import { map, OK, type Reply } from '../../codec/resp-reply.ts';
import { formatKeyspaceFlags, parseKeyspaceFlags } from '../../config/keyspace-flags.ts';
import { GiB, KiB, MiB } from '../../config/units.ts';
import { CLIENT_CLASSES } from '../../pubsub/board.ts';
import type { RespContext } from '../context.ts';
import type { Session } from '../session.ts';
import { type Command, CommandError, groupsOf, quoted, syntaxError } from './command.ts';
import { DATABASE_COUNT } from './connection.ts';
import { compilePattern, matches } from './pubsub.ts';

const MAX_PAUSE_MS = 2 ** 31 - 1;
const MAX_VALUE_BYTES = 4096;
const SIZE_UNITS: Record<string, number> = { '': 1, b: 1, k: 1e3, kb: KiB, m: 1e6, mb: MiB, g: 1e9, gb: GiB };

type Change = (worker: RespContext) => void;

interface Parameter {
  get(worker: RespContext): string | number;
  /** Returns the change to make, or what is wrong with the value. */
  parse?(value: string): Change | string;
}

/** NaN if it is no size. */
function parseSize(word: string): number {
  const [, digits, unit] = /^(\d*)([kmg]?b?)$/.exec(word.toLowerCase()) ?? [];
  return Number(digits) * SIZE_UNITS[unit];
}

function parseLimits(value: string): Change | string {
  const groups = groupsOf(value === '' ? [] : value.split(' '), 4);
  if (groups === undefined) return 'Wrong number of arguments in buffer limit configuration.';
  const changes: Change[] = [];
  for (const [name, hard, soft, seconds] of groups) {
    const clientClass = CLIENT_CLASSES.find((known) => known === name.toLowerCase().replace(/^replica$/, 'slave'));
    if (clientClass === undefined) return 'Invalid client class specified in buffer limit configuration.';
    const softSeconds = /^\d*$/.test(seconds) ? Number(seconds) : Number.NaN;
    const limit = { hardBytes: parseSize(hard), softBytes: parseSize(soft), softSeconds };
    if (!Object.values(limit).every(Number.isSafeInteger))
      return 'Error in hard, soft or soft_seconds setting in buffer limit configuration.';
    changes.push(({ hub }) => hub.board.setLimit(clientClass, limit));
  }
  return (worker) => {
    for (const change of changes) change(worker);
  };
}

const PARAMETERS = new Map(
  Object.entries<Parameter>({
    'client-output-buffer-limit': {
      get: ({ hub }) =>
        CLIENT_CLASSES.map((name) => {
          const { hardBytes, softBytes, softSeconds } = hub.board.limitOf(name);
          return `${name} ${hardBytes} ${softBytes} ${softSeconds}`;
        }).join(' '),
      parse: parseLimits,
    },
    'notify-keyspace-events': {
      get: ({ hub }) => formatKeyspaceFlags(hub.board.get('keyspaceFlags')),
      parse(value) {
        const flags = parseKeyspaceFlags(value);
        if (flags === undefined) return "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.";
        return ({ hub }) => hub.board.set('keyspaceFlags', flags);
      },
    },
    'slow-subscriber-pause': {
      get: ({ hub }) => hub.board.get('slowPauseMs'),
      parse(value) {
        if (!/^-?\d+$/.test(value)) return "argument couldn't be parsed into an integer";
        const pauseMs = Number(value);
        if (pauseMs < 0 || pauseMs > MAX_PAUSE_MS) return `argument must be between 0 and ${MAX_PAUSE_MS} inclusive`;
        return ({ hub }) => hub.board.set('slowPauseMs', pauseMs);
      },
    },
    // Tools and libraries read these as they start.
    appendonly: { get: () => 'no' },
    databases: { get: () => DATABASE_COUNT },
    maxclients: { get: ({ settings }) => settings.maxConnections },
    'proto-max-bulk-len': { get: ({ settings }) => settings.maxMessageBytes },
    save: { get: () => '' },
    timeout: { get: () => 0 },
  }),
);

function get({ worker }: Session, patterns: string[]): Reply {
  const found = new Map<Parameter, string>();
  for (const pattern of patterns) {
    const glob = /[[*?]/.test(pattern) ? compilePattern(pattern.toLowerCase()) : undefined;
    for (const [name, parameter] of PARAMETERS) {
      const isMatch = glob === undefined ? name === pattern.toLowerCase() : matches(glob, name);
      // A plain name comes back as the client spelled it.
      if (isMatch && !found.has(parameter)) found.set(parameter, glob === undefined ? pattern : name);
    }
  }
  return map(Object.fromEntries([...found].map(([parameter, name]) => [name, String(parameter.get(worker))])));
}

/** Makes every change or none. */
function set({ worker, address, user }: Session, args: string[]): Reply {
  const refusal = (name: string, problem: string): CommandError =>
    new CommandError(`ERR CONFIG SET failed (possibly related to argument ${quoted(name)}) - ${problem}`);
  const pairs = groupsOf(args, 2);
  if (pairs === undefined) throw syntaxError();
  const parsed = new Map<string, Change | string>();
  for (const [name, value] of pairs) {
    const key = name.toLowerCase();
    const parameter = PARAMETERS.get(key);
    if (parameter === undefined)
      throw new CommandError(`ERR Unknown option or number of arguments for CONFIG SET - ${quoted(name)}`);
    if (parameter.parse === undefined) throw refusal(name, "can't set immutable config");
    if (parsed.has(key)) throw refusal(name, 'duplicate parameter');
    parsed.set(key, value.length > MAX_VALUE_BYTES ? 'argument is too long' : parameter.parse(value));
  }
  const changes = [...parsed].map(([name, change]) => {
    if (typeof change === 'string') throw refusal(name, change);
    return change;
  });
  for (const change of changes) change(worker);
  worker.log('info', { peer: address, user, settings: Object.fromEntries(pairs) }, 'changed settings for CONFIG SET');
  return OK;
}

export const CONFIG_COMMANDS: Command[] = [
  { name: 'config|get', arity: -3, usage: 'pattern...', summary: 'Gives the settings that match.', run: get },
  {
    name: 'config|set',
    arity: -4,
    usage: 'name value [name value...]',
    summary: 'Changes settings, until the broker stops.',
    flags: ['admin'],
    run: set,
  },
];
