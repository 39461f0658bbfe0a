/** Reads the `[[queue_settings]]` blocks of a config file. */
import type { z } from 'zod';
import type { Choices } from './choices.ts';
import type { QueueRule } from './queue-settings.ts';
import { nearest } from './spelling.ts';
import * as values from './values.ts';

export const QUEUE_SETTINGS = 'queue_settings';

export const RULE_KEYS: { readonly [F in keyof QueueRule]-?: [name: string, schema: z.ZodType<QueueRule[F]>] } = {
  match: ['match', values.namePattern],
  redistributionDelayMs: ['redistribution_delay', values.delayOrNeverMs],
  decreasesNetworkPriority: ['decrease_network_consumer_priority', values.boolean],
  hasConduitSubscriptions: ['conduit_subscriptions', values.boolean],
};

const ruleKeys = Object.entries(RULE_KEYS).map(([field, [name, schema]]) => ({ field, name, schema }));

export const isRuleKey = (name: string): boolean => ruleKeys.some((key) => key.name === name);

export function readQueueRules(file: string, blocks: readonly Record<string, unknown>[], choices: Choices): void {
  const queueSettings = blocks.map((block, index) => {
    const place = `${file}: [[${QUEUE_SETTINGS}]] number ${index + 1}`;
    if (!('match' in block)) choices.problems.push(`${place} names no queues: add a line such as match = "orders.#"`);
    const rule: Record<string, unknown> = {};
    for (const [name, value] of Object.entries(block)) {
      const key = nearest(name, ruleKeys, (known) => known.name);
      if (key?.name === name) rule[key.field] = choices.check(key.schema, value, `${place}: ${name}`).data;
      else {
        const fix = key ? `write ${key.name}` : `the keys there are ${ruleKeys.map((known) => known.name).join(', ')}`;
        choices.problems.push(`${place}: unknown key ${name}: ${fix}`);
      }
    }
    return rule;
  });
  Object.assign(choices.values, { queueSettings });
}
