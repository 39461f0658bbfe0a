import type { Command } from 'commander';
import { exchangeName, publish, queuePath } from '../../client/actions.ts';
import { describeRedrive } from '../../client/describe.ts';
import { duration, propertyIn } from '../../client/format.ts';
import type { Table } from '../../client/shapes.ts';
import type { BrowsedJson, RedriveJson } from '../../http/shapes.ts';
import { define, option } from './command.ts';
import { EXIT, Failure } from './exit.ts';
import { addPair, integerFrom, readInput } from './input.ts';
import { browse, type Window, windowOptions } from './message-view.ts';
import { done } from './output.ts';

interface PublishOptions {
  exchange?: string;
  header?: Table;
  property?: Table;
  transient?: boolean;
}

export function addMessageCommands(program: Command): void {
  define<PublishOptions>(program, {
    usage: 'publish <key> [body]',
    summary: 'publish one persistent message',
    details:
      'Without --exchange, the key names a queue. Without a body, standard input is sent, byte for byte. It exits with 1 if no queue took the message.',
    vhost: 'one',
    options: [
      option('-e, --exchange <name>', 'where to publish it'),
      option('-H, --header <key=value>', 'a header; repeat it for more', addPair),
      option(
        '--property <key=value>',
        'a property, such as content_type=text/plain; repeat it for more',
        (text, table: Table) => addPair(text, table, propertyIn),
      ),
      option('--transient', 'do not keep it over a restart'),
    ],
    examples: [
      `publish orders '{"id": 1}' --property content_type=application/json`,
      'publish -e events order.paid -H tenant=acme < order.bin',
    ],
    async run({ api, args: [key, body], vhost, options: { exchange = '', header, property, transient } }) {
      const content = body === undefined ? await readInput('-') : Buffer.from(body);
      const routed = await publish(
        api,
        { vhost, name: exchange },
        {
          routing_key: key,
          properties: { delivery_mode: transient ? 1 : 2, headers: header, ...property },
          payload: content.toString('base64'),
          payload_encoding: 'base64',
        },
      );
      if (!routed)
        throw new Failure(EXIT.refused, `no queue took it: ${exchangeName(exchange)} has no route for "${key}"`);
      return done('published', { routed });
    },
  });

  define<Window>(program, {
    usage: 'peek <queue>',
    summary: "show a queue's ready messages, and leave them as they are",
    vhost: 'one',
    options: windowOptions(),
    examples: ['peek orders -n 3', "leveret peek orders --json | jq -r '.messages[].payload'"],
    run: ({ api, args: [name], vhost, options }) =>
      browse<BrowsedJson>(
        api,
        `${queuePath({ vhost, name })}/messages`,
        options,
        ({ position, arrived_at }) => `#${position + 1}, arrived ${duration(Date.now() - arrived_at)} ago`,
      ),
  });

  define(program, {
    usage: 'purge <queue>',
    summary: "drop a queue's ready messages",
    vhost: 'one',
    async run({ api, args: [name], vhost }) {
      await api.send('DELETE', `${queuePath({ vhost, name })}/contents`);
      return done(`purged queue ${name}`);
    },
  });

  define<{ count?: number; origin?: string }>(program, {
    usage: 'redrive <queue>',
    summary: 'send dead letters back to the queues where they died',
    details: 'Messages that cannot go back keep their places. It exits with 1 if a full queue refused any.',
    vhost: 'one',
    options: [
      option('-n, --count <count>', 'move no more than this', integerFrom(1)),
      option('--origin <queue>', 'move only those that died in this queue'),
    ],
    examples: ['redrive failed', 'redrive failed --origin orders -n 100'],
    async run({ api, args: [name], vhost, options: { count, origin } }) {
      const result = await api.send<RedriveJson>('POST', `${queuePath({ vhost, name })}/redrive`, { count, origin });
      return { data: result, lines: () => [describeRedrive(result)], exitCode: result.refused > 0 ? EXIT.refused : 0 };
    },
  });
}
