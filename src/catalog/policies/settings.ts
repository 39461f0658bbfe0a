import type { PolicySettings } from '../definitions.ts';

export const NO_SETTINGS: PolicySettings = {};
export const OVERFLOWS = ['drop-head', 'reject-publish', 'reject-publish-dlx'] as const;

interface Kind {
  readonly expected: string;
  accepts(value: unknown): boolean;
}

const integer = (least: number): Kind => ({
  expected: least === -Infinity ? 'an integer' : `an integer of at least ${least}`,
  accepts: (value) => Number.isInteger(value) && (value as number) >= least,
});
const oneOf = (...choices: readonly unknown[]): Kind => ({
  expected: `one of ${choices.join(', ')}`,
  accepts: (value) => choices.includes(value),
});
const NAME: Kind = {
  expected: 'a string of at most 255 bytes',
  accepts: (value) => typeof value === 'string' && Buffer.byteLength(value) <= 255,
};

/** RabbitMQ's keys for where and how it keeps a queue. They are accepted, and change nothing here. */
export const INERT_POLICY_KEYS: ReadonlyMap<string, Kind> = new Map([
  ['queue-mode', oneOf('default', 'lazy')],
  ['queue-version', oneOf(1, 2)],
  ['queue-leader-locator', NAME],
  ['queue-master-locator', NAME],
  ['max-in-memory-length', integer(0)],
  ['max-in-memory-bytes', integer(0)],
  ['target-group-size', integer(1)],
]);

const KEYS = new Map<string, Kind>([
  ['alternate-exchange', NAME],
  ['dead-letter-exchange', NAME],
  ['dead-letter-routing-key', NAME],
  // Dead letters always leave their queue only once the copy is stored, which satisfies both.
  ['dead-letter-strategy', oneOf('at-most-once', 'at-least-once')],
  ['message-ttl', integer(0)],
  ['expires', integer(1)],
  ['max-length', integer(0)],
  ['max-length-bytes', integer(0)],
  ['overflow', oneOf(...OVERFLOWS)],
  ['delivery-limit', integer(-Infinity)],
  ['consumer-timeout', integer(0)],
  ['message-groups', oneOf(true, false)],
  ['retry-delay', integer(0)],
  ['retry-max-delay', integer(0)],
  ...INERT_POLICY_KEYS,
]);

const OPERATOR_KEYS = [
  'expires',
  'message-ttl',
  'max-length',
  'max-length-bytes',
  'overflow',
  'delivery-limit',
  'max-in-memory-length',
  'max-in-memory-bytes',
  'queue-version',
  'target-group-size',
];

/** Why a policy cannot have this key with this value, if it cannot. */
export function settingProblem(key: string, value: unknown, isOperator: boolean): string | undefined {
  const kind = KEYS.get(key);
  if (kind === undefined) return `'${key}' is not a policy key that Leveret supports`;
  if (isOperator && !OPERATOR_KEYS.includes(key)) return `'${key}' cannot be set by an operator policy`;
  return kind.accepts(value) ? undefined : `'${key}' must be ${kind.expected}, not ${JSON.stringify(value)}`;
}

/** A negative limit is none. */
export function lowerLimit(a: number | undefined, b: number | undefined): number | undefined {
  if (a === undefined || b === undefined) return a ?? b;
  return a < 0 || b < 0 ? Math.max(a, b) : Math.min(a, b);
}

/** Of two numbers the lower counts, and otherwise the operator's word. */
export function mergeSettings(policy: PolicySettings, operator: PolicySettings): PolicySettings {
  if (operator === NO_SETTINGS) return policy;
  const merged = { ...policy, ...operator };
  for (const [key, value] of Object.entries(policy)) {
    if (typeof value === 'number') merged[key] = lowerLimit(value, merged[key] as number) as number;
  }
  return merged;
}
