import { type BindingDefinition, describe } from '../catalog/definitions.ts';
import { checkSameExchange, exchangeOptions } from '../catalog/exchange-options.ts';
import { AmqpError } from '../codec/errors.ts';
import { encodeTable, type FieldTable } from '../codec/field-table.ts';
import type { MethodOf } from '../codec/methods.ts';
import { type ChannelScope, cleanName } from './session.ts';

export const RESERVED_PREFIX = 'amq.';

export function reservedName(kind: 'queue' | 'exchange', name: string): AmqpError {
  return new AmqpError('ACCESS_REFUSED', `${kind} name '${name}' contains reserved prefix 'amq.*'`);
}

/** A copy of its own, since posting a view to another thread copies all that lies behind it. */
export const encodeArguments = (table: FieldTable): Uint8Array => new Uint8Array(encodeTable(table));

/** The default exchange's bindings are implied, and it is not the client's to manage. */
function exchangeName(given: string): string {
  const name = cleanName(given);
  if (name === '') throw new AmqpError('ACCESS_REFUSED', 'operation not permitted on the default exchange');
  return name;
}

export async function declareExchange(scope: ChannelScope, method: MethodOf<'exchange.declare'>): Promise<void> {
  const { vhost, worker, grant } = scope.session;
  const name = exchangeName(method.exchange);
  if (method.passive) vhost.exchange(name);
  else {
    const { type, durable, autoDelete, internal } = method;
    const exchange = {
      vhost: vhost.name,
      name,
      type,
      durable,
      autoDelete,
      internal,
      arguments: encodeArguments(method.arguments),
    };
    const { alternate = '' } = exchangeOptions(exchange);
    // Another client may declare or delete it at any moment, so this looks again until one of the two ways settles it.
    for (;;) {
      grant.check('configure', 'exchange', name);
      const current = vhost.exchanges.get(name);
      if (current !== undefined) checkSameExchange(exchange, current.definition);
      else if (name.startsWith(RESERVED_PREFIX)) throw reservedName('exchange', name);
      else if (method.arguments.has('alternate-exchange')) {
        grant.check('read', 'exchange', name);
        grant.check('write', 'exchange', alternate);
      }
      if (current !== undefined || (await worker.edit({ kind: 'declare-exchange', exchange }))) break;
    }
  }
  scope.answer(method, { name: 'exchange.declare-ok' });
}

export async function deleteExchange(scope: ChannelScope, method: MethodOf<'exchange.delete'>): Promise<void> {
  const { vhost, worker, grant } = scope.session;
  const name = exchangeName(method.exchange);
  if (name.startsWith(RESERVED_PREFIX)) {
    throw new AmqpError(
      'ACCESS_REFUSED',
      `deletion of system ${describe('exchange', { vhost: vhost.name, name })} not allowed`,
    );
  }
  grant.check('configure', 'exchange', name);
  await worker.edit({ kind: 'delete-exchange', vhost: vhost.name, name, ifUnused: method.ifUnused });
  scope.answer(method, { name: 'exchange.delete-ok' });
}

/** Routing happens as a publish is read, so the channel's earlier publishes are not affected. */
async function editBinding(scope: ChannelScope, kind: 'bind' | 'unbind', binding: BindingDefinition): Promise<void> {
  const { vhost, worker, grant } = scope.session;
  const { source, destinationKind, destination } = binding;
  grant.check('write', destinationKind, destination);
  grant.check('read', 'exchange', source);
  const exchange = vhost.exchanges.get(source);
  if (exchange !== undefined) grant.checkTopic('read', exchange, binding.routingKey);
  const isBound = vhost.findBinding(binding) !== undefined;
  // Another connection's exclusive queue is refused only after a missing exchange is, and not for an idle unbind.
  if (destinationKind === 'queue' && (isBound || (kind === 'bind' && exchange !== undefined))) scope.queue(destination);
  if (isBound !== (kind === 'bind')) await worker.edit({ kind, binding });
}

export async function bindExchange(
  scope: ChannelScope,
  method: MethodOf<'exchange.bind' | 'exchange.unbind'>,
): Promise<void> {
  await editBinding(scope, method.name === 'exchange.bind' ? 'bind' : 'unbind', {
    vhost: scope.session.vhost.name,
    source: exchangeName(method.source),
    destinationKind: 'exchange',
    destination: exchangeName(method.destination),
    routingKey: method.routingKey,
    arguments: encodeArguments(method.arguments),
  });
  scope.answer(method, { name: `${method.name}-ok` });
}

export async function bindQueue(scope: ChannelScope, method: MethodOf<'queue.bind' | 'queue.unbind'>): Promise<void> {
  const { vhost } = scope.session;
  const destination = scope.queueName(method.queue);
  const source = exchangeName(method.exchange);
  await editBinding(scope, method.name === 'queue.bind' ? 'bind' : 'unbind', {
    vhost: vhost.name,
    source,
    destinationKind: 'queue',
    destination,
    routingKey: method.queue === '' && method.routingKey === '' ? destination : method.routingKey,
    arguments: encodeArguments(method.arguments),
  });
  if (method.name === 'queue.bind') scope.answer(method, { name: 'queue.bind-ok' });
  else scope.send({ name: 'queue.unbind-ok' });
}
