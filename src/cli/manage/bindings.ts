import { isDeepStrictEqual } from 'node:util';
import type { Command } from 'commander';
import { bindingsPath, exchangeName, unbind } from '../../client/actions.ts';
import { within } from '../../client/api.ts';
import { pairs } from '../../client/format.ts';
import type { Binding, Table } from '../../client/shapes.ts';
import { type Call, define, group, option } from './command.ts';
import { EXIT, Failure } from './exit.ts';
import { addPair } from './input.ts';
import { type Columns, done, listing } from './output.ts';

export const BINDING_COLUMNS: Columns<Binding> = {
  exchange: (binding) => exchangeName(binding.source),
  key: (binding) => binding.routing_key,
  to: (binding) => binding.destination_type,
  destination: (binding) => binding.destination,
  arguments: (binding) => pairs(binding.arguments),
};

/** Every queue is bound to the default exchange, which is not worth a line. */
export const isExplicit = ({ source }: Binding): boolean => source !== '';

interface Details {
  toExchange?: boolean;
  arg?: Table;
}

const detailOptions = () => [
  option('--to-exchange', 'the destination is an exchange, not a queue'),
  option('--arg <key=value>', 'a binding argument; repeat it for more', addPair),
];

function bindingIn({ args: [source, destination, key = ''], vhost, options }: Call<Details>) {
  const destination_type = options.toExchange ? 'exchange' : 'queue';
  return {
    route: bindingsPath({ vhost, source, destination, destination_type }),
    body: { routing_key: key, arguments: options.arg ?? {} },
    words: `${destination_type} ${destination} to exchange ${source} with key "${key}"`,
  };
}

export function addBindingCommands(program: Command): void {
  const bindings = group(program, 'bindings', 'list, add and delete bindings');

  define(bindings, {
    usage: 'list',
    summary: "list bindings, except the default exchange's",
    vhost: 'all',
    run: async ({ api, scope }) =>
      listing((await api.get<Binding[]>(within('bindings', scope))).filter(isExplicit), {
        vhost: (binding) => binding.vhost,
        ...BINDING_COLUMNS,
      }),
  });

  define<Details>(bindings, {
    usage: 'add <exchange> <destination> [key]',
    summary: 'bind a queue or an exchange to an exchange',
    vhost: 'one',
    options: detailOptions(),
    examples: ["bindings add events audit 'order.#'", 'bindings add amq.headers reports --arg format=pdf'],
    async run(call) {
      const { route, body, words } = bindingIn(call);
      await call.api.send('POST', route, body);
      return done(`bound ${words}`);
    },
  });

  define<Details>(bindings, {
    usage: 'delete <exchange> <destination> [key]',
    summary: 'delete the binding with exactly this key and these arguments',
    vhost: 'one',
    options: detailOptions(),
    async run(call) {
      const { route, body, words } = bindingIn(call);
      const binding = (await call.api.get<Binding[]>(route)).find(
        (each) => each.routing_key === body.routing_key && isDeepStrictEqual(each.arguments, body.arguments),
      );
      if (binding === undefined) throw new Failure(EXIT.notFound, `no binding of ${words}`);
      await unbind(call.api, binding);
      return done(`deleted the binding of ${words}`);
    },
  });
}
