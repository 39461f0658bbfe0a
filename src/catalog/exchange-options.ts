import { AmqpError } from '../codec/errors.ts';
import { decodeTable, textOf } from '../codec/field-table.ts';
import { checkExchange, isExchangeType } from '../routing/matchers/index.ts';
import { Arguments, checkSameArguments, checkSameValue } from './arguments.ts';
import { describe, type ExchangeDefinition, type PolicySettings } from './definitions.ts';

const DELAYED_TYPE = 'x-delayed-message';

export interface ExchangeOptions {
  /** How it matches bindings: its own type, or the one that a delayed exchange wraps. */
  readonly routingType: string;
  readonly isDelayed: boolean;
  readonly alternate: string | undefined;
}

/** Throws if the type or the arguments are invalid. */
export function exchangeOptions(definition: ExchangeDefinition, policy?: PolicySettings): ExchangeOptions {
  const table = decodeTable(definition.arguments);
  const isDelayed = definition.type === DELAYED_TYPE;
  const routingType = isDelayed ? (textOf(table.get('x-delayed-type')) ?? '') : definition.type;
  if (!isExchangeType(routingType)) {
    throw new AmqpError(
      'PRECONDITION_FAILED',
      isDelayed
        ? "Invalid argument, 'x-delayed-type' must be an existing exchange type"
        : `unknown exchange type '${routingType}'`,
    );
  }
  checkExchange(routingType, table);
  const declared = new Arguments(table, describe('exchange', definition)).exchangeName('alternate-exchange');
  // The default exchange routes nothing as an alternate.
  const alternate = (declared ?? (policy?.['alternate-exchange'] as string | undefined)) || undefined;
  return { routingType, isDelayed, alternate };
}

export function checkSameExchange(received: ExchangeDefinition, current: ExchangeDefinition): void {
  const resource = describe('exchange', current);
  checkSameValue(resource, 'type', received.type, current.type);
  checkSameValue(resource, 'durable', received.durable, current.durable);
  checkSameValue(resource, 'auto_delete', received.autoDelete, current.autoDelete);
  checkSameValue(resource, 'internal', received.internal, current.internal);
  checkSameArguments(resource, ['alternate-exchange'], decodeTable(received.arguments), decodeTable(current.arguments));
}
