import { Request } from '../../codec/resp-reader.ts';
import { push, sequence } from '../../codec/resp-reply.ts';
import { Glob, PatternError } from '../../pubsub/glob.ts';
import { MAX_NAME_BYTES, TOPIC_KINDS, type TopicKind } from '../../pubsub/topics.ts';
import type { Session } from '../session.ts';
import { checkSlots } from './cluster.ts';
import { type Command, CommandError } from './command.ts';
import { defineSurvey, sum } from './survey.ts';

const PREFIXES: Record<TopicKind, string> = { channel: '', pattern: 'p', shard: 's' };
const NOUNS: Record<TopicKind, string> = { channel: 'channel', pattern: 'pattern', shard: 'shardchannel' };

function checkName(name: string): void {
  if (name.length <= MAX_NAME_BYTES) return;
  throw new CommandError(`ERR a channel or pattern may have ${MAX_NAME_BYTES} bytes, and this one has ${name.length}`);
}

export function compilePattern(pattern: string): Glob {
  checkName(pattern);
  try {
    return new Glob(Buffer.from(pattern, 'latin1'));
  } catch (error) {
    throw error instanceof PatternError ? new CommandError(`ERR ${error.message}`) : error;
  }
}

export const matches = (glob: Glob, name: string): boolean => glob.matches(Buffer.from(name, 'latin1'), 0, name.length);

function subscribe(kind: TopicKind): Command {
  const name = `${PREFIXES[kind]}subscribe`;
  return {
    name,
    arity: -2,
    usage: `${NOUNS[kind]}...`,
    summary: `Starts to receive the messages for each ${NOUNS[kind]}.`,
    flags: ['subscribed'],
    check(session, topics) {
      topics.forEach(checkName);
      session.identity.checkChannels('read', topics);
      if (kind === 'shard') checkSlots(session, topics);
    },
    run({ subscriptions, transaction, worker }, topics) {
      if (kind === 'shard' && transaction !== undefined)
        throw new CommandError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
      subscriptions.checkRoom(kind, topics);
      if (kind === 'pattern') topics.forEach(compilePattern);
      subscriptions.reserve(kind, topics);
      const reply = sequence(
        topics.map((topic) => {
          subscriptions.add(kind, topic);
          return push(name, topic, subscriptions.countLike(kind));
        }),
      );
      // Outside a transaction, the client waits once for a whole run of subscribes.
      const settled = transaction && worker.hub.relay?.announcer.settled();
      return settled?.then(() => reply) ?? reply;
    },
  };
}

function unsubscribe(kind: TopicKind): Command {
  const name = `${PREFIXES[kind]}unsubscribe`;
  return {
    name,
    arity: -1,
    usage: `[${NOUNS[kind]}...]`,
    summary: `Ends the subscription to each ${NOUNS[kind]}, or to all.`,
    flags: ['subscribed'],
    run(session, args) {
      const topics = args.length > 0 ? args : [...session.subscriptions.byName[kind].keys()];
      if (topics.length === 0) return push(name, null, session.subscriptions.countLike(kind));
      return sequence(
        topics.map((topic) => {
          session.subscriptions.remove(kind, topic);
          return push(name, topic, session.subscriptions.countLike(kind));
        }),
      );
    },
  };
}

/** Only a publish that cannot be pipelined comes this way. */
function publish(kind: 'channel' | 'shard'): Command {
  const name = `${PREFIXES[kind]}publish`;
  return {
    name,
    arity: 3,
    usage: `${NOUNS[kind]} message`,
    summary: `Sends a message to a ${NOUNS[kind]}, and counts its receivers.`,
    check(session, [channel]) {
      checkName(channel);
      session.identity.checkChannels('write', [channel]);
      if (kind === 'shard') checkSlots(session, [channel]);
    },
    run({ client }, [channel, message]) {
      return client.publishAlone([Request.of([name, channel, message])]).then(sequence);
    },
  };
}

const askNames = defineSurvey('names', ({ worker }, { kind, pattern }: { kind: TopicKind; pattern?: string }) => {
  const names = [...worker.hub.topics.byName[kind].keys()];
  if (pattern === undefined) return names;
  const glob = compilePattern(pattern);
  return names.filter((name) => matches(glob, name));
});

const askCounts = defineSurvey('counts', ({ worker }, { kind, names }: { kind: TopicKind; names: string[] }) =>
  names.map((name) => worker.hub.topics.byName[kind].get(name)?.subscribers.size ?? 0),
);

/** Those that have a subscriber on any worker. */
export async function activeNames(session: Session, kind: TopicKind, pattern?: string): Promise<string[]> {
  return [...new Set((await askNames(session, { kind, pattern })).flat())];
}

function listChannels(kind: TopicKind, name: string): Command {
  return {
    name: `pubsub|${name}`,
    arity: -2,
    usage: '[pattern]',
    summary: `Lists each ${NOUNS[kind]} that has subscribers.`,
    async run(session, args) {
      if (args.length > 1)
        throw new CommandError(`ERR unknown subcommand or wrong number of arguments for '${name}'. Try PUBSUB HELP.`);
      args.forEach(compilePattern);
      const channels = await activeNames(session, kind, args[0]);
      return channels.filter((channel) => session.identity.rights.may('read', channel));
    },
  };
}

function countSubscribers(kind: TopicKind, name: string): Command {
  return {
    name: `pubsub|${name}`,
    arity: -2,
    usage: `[${NOUNS[kind]}...]`,
    summary: `Counts the subscribers of each ${NOUNS[kind]}.`,
    check: (session, names) => session.identity.checkChannels('read', names),
    async run(session, names) {
      const answers = await askCounts(session, { kind, names });
      return names.flatMap((channel, i) => [channel, sum(answers.map((counts) => counts[i]))]);
    },
  };
}

export const PUBSUB_COMMANDS: Command[] = [
  ...TOPIC_KINDS.map(subscribe),
  ...TOPIC_KINDS.map(unsubscribe),
  publish('channel'),
  publish('shard'),
  listChannels('channel', 'channels'),
  listChannels('shard', 'shardchannels'),
  countSubscribers('channel', 'numsub'),
  countSubscribers('shard', 'shardnumsub'),
  {
    name: 'pubsub|numpat',
    arity: 2,
    summary: 'Counts the different patterns that have subscribers.',
    run: async (session) => (await activeNames(session, 'pattern')).length,
  },
];
