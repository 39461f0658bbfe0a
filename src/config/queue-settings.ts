import { bySpecificity, matchesName } from './name-pattern.ts';

/** The `redistributionDelayMs` of a queue whose messages stay on the broker where they arrived. */
export const NEVER = -1;

/** How a queue behaves in a network of brokers. */
export interface QueueSettings {
  /** `NEVER`, or a time that fits one `setTimeout`. */
  readonly redistributionDelayMs: number;
  readonly decreasesNetworkPriority: boolean;
  readonly hasConduitSubscriptions: boolean;
}

/** One `[[queue_settings]]` block. It has only the fields that the block sets. */
export interface QueueRule extends Partial<QueueSettings> {
  readonly match: string;
}

export const DEFAULT_QUEUE_SETTINGS: QueueSettings = {
  redistributionDelayMs: 5000,
  decreasesNetworkPriority: true,
  hasConduitSubscriptions: true,
};

/** Each overrides those before it. Of two that are equally specific, the later in the file comes later. */
export function rulesFor(rules: readonly QueueRule[], queueName: string): QueueRule[] {
  return rules.filter((rule) => matchesName(rule.match, queueName)).sort((a, b) => bySpecificity(a.match, b.match));
}

export function queueSettingsFor(rules: readonly QueueRule[], queueName: string): QueueSettings {
  const settings = { ...DEFAULT_QUEUE_SETTINGS };
  for (const { match: _, ...fields } of rulesFor(rules, queueName)) Object.assign(settings, fields);
  return settings;
}
