import type { QueueObserver } from '../catalog.ts';
import type { Assignment } from '../definitions.ts';
import type { Vhost } from '../entities.ts';
import { exchangeOptions } from '../exchange-options.ts';
import { type QueueOptions, queueOptions } from '../queue-options.ts';

/** Puts a queue or an exchange under its policies, and gives it the options that follow. */
export function assignPolicies(vhost: Vhost, assignment: Assignment, observer: QueueObserver | undefined): void {
  // No policy has the empty name.
  const policy = vhost.policies.get(assignment.policy ?? '');
  if (assignment.resource === 'exchange') {
    const exchange = vhost.exchange(assignment.name);
    exchange.policy = policy;
    exchange.options = exchangeOptions(exchange.definition, policy?.definition);
    return;
  }
  const queue = vhost.queue(assignment.name);
  queue.policy = policy;
  queue.operatorPolicy = vhost.operatorPolicies.get(assignment.operatorPolicy ?? '');
  const options = queueOptions(queue.definition, queue.policySettings);
  if ((Object.keys(options) as (keyof QueueOptions)[]).every((key) => options[key] === queue.options[key])) return;
  queue.options = options;
  observer?.queueChanged?.(queue);
}
