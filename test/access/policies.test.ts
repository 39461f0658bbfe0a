// An editor and a replica that is fed as a worker's is.
import * as fc from 'fast-check';
import { pack, unpack } from 'msgpackr';
import { expect, test, vi } from 'vitest';
import { Catalog } from '../../src/catalog/catalog.ts';
import { NO_ARGUMENTS, NO_OWNER, SYSTEM_VHOST } from '../../src/catalog/definitions.ts';
import { Editor } from '../../src/catalog/editor.ts';
import { GUEST, seedChanges } from '../../src/catalog/seed.ts';
import { booleanField, encodeTable, integerField, textField } from '../../src/codec/field-table.ts';
import { range } from '../support/client.ts';

const FIELDS = { number: integerField, string: textField, boolean: booleanField };
const tableOf = (args) => encodeTable(new Map(Object.entries(args).map(([key, v]) => [key, FIELDS[typeof v](v)])));

const declare = (name, args = {}, vhost = '/') => ({
  kind: 'declare-queue',
  queue: { vhost, name, durable: true, autoDelete: false, owner: NO_OWNER, arguments: tableOf(args) },
});
const setPolicy = (name, definition, rest = {}) => ({
  kind: 'set-policy',
  policy: { vhost: '/', name, isOperator: false, pattern: '', applyTo: 'all', priority: 0, definition, ...rest },
});
const deletePolicy = (name, isOperator = false) => ({
  kind: 'delete-policy',
  policy: { vhost: '/', name, isOperator },
});

function finish(review) {
  while (review?.next().done === false);
}

function setUp(stored = seedChanges(GUEST)) {
  const [original, replica] = [new Catalog(false), new Catalog()];
  for (const change of stored) for (const catalog of [original, replica]) catalog.apply(change);
  const editor = new Editor(original, 2, 1000, (change) => replica.apply(unpack(pack(change))));
  function edit(...edits) {
    return edits.map((one) => {
      const isChanged = editor.edit(one, 0);
      finish(editor.takeReview());
      return isChanged;
    });
  }
  return { original, replica, editor, edit, queue: (name) => replica.vhost('/').queue(name) };
}

// biome-ignore format: a table
test.for([
  ['max-length', 'maxLength', 5, 9, 7, 5],
  ['max-length', 'maxLength', 9, 5, 7, 5],
  ['max-length-bytes', 'maxLengthBytes', 9, 7, 5, 5],
  ['message-ttl', 'messageTtlMs', undefined, 0, 7, 0],
  ['expires', 'expiresMs', undefined, undefined, 7, 7],
  ['delivery-limit', 'deliveryLimit', -1, 9, -1, 9],
  ['delivery-limit', 'deliveryLimit', undefined, -1, undefined, undefined],
  ['consumer-timeout', 'consumerTimeoutMs', 9, 5, undefined, 5],
  ['overflow', 'overflow', 'drop-head', 'reject-publish', 'reject-publish', 'drop-head'],
  ['overflow', 'overflow', undefined, 'drop-head', 'reject-publish', 'reject-publish'],
  ['dead-letter-exchange', 'deadLetterExchange', '', 'policy', undefined, ''],
  ['dead-letter-exchange', 'deadLetterExchange', undefined, 'policy', undefined, 'policy'],
  ['dead-letter-routing-key', 'deadLetterRoutingKey', undefined, 'policy', undefined, 'policy'],
  ['message-groups', 'hasGroups', undefined, true, undefined, true],
  ['message-groups', 'hasGroups', false, true, undefined, false],
  ['retry-delay', 'retryDelayMs', 9, 5, undefined, 9],
  ['retry-max-delay', 'retryMaxDelayMs', undefined, 5, undefined, 5],
])('%s gives %s: argument %s, policy %s and operator policy %s make %s', ([key, option, argument, own, operator, result]) => {
  const { edit, queue } = setUp();
  edit(declare('q', argument === undefined ? {} : { [`x-${key}`]: argument }));
  if (own !== undefined) edit(setPolicy('p', { [key]: own }));
  if (operator !== undefined) edit(setPolicy('p', { [key]: operator }, { isOperator: true }));
  expect(queue('q').options[option]).toBe(result);
});

test('however edits and reviews interleave, and after a restart, each queue is under the best policy that matches it', async () => {
  const name = fc.constantFrom('a', 'b', 'c');
  const terms = fc.record({
    isOperator: fc.boolean(),
    pattern: fc.constantFrom('', '^x', 'y$', '^(?!x)'),
    applyTo: fc.constantFrom('all', 'queues', 'exchanges', 'classic_queues', 'quorum_queues'),
    priority: fc.integer({ min: -1, max: 1 }),
  });
  const step = fc.oneof(
    fc.tuple(name, fc.nat(9), terms).map(([n, limit, rest]) => setPolicy(n, { 'max-length': limit }, rest)),
    fc.tuple(name, fc.boolean()).map(([n, isOperator]) => deletePolicy(n, isOperator)),
    fc
      .tuple(fc.constantFrom('x', 'y', 'xy', 'z'), fc.constantFrom('classic', 'quorum'))
      .map(([n, type]) => declare(n, { 'x-queue-type': type })),
  );
  const bestOf = (policies, { definition, options }) =>
    [...policies.values()]
      .filter(({ applyTo }) => ['all', 'queues', `${options.type}_queues`].includes(applyTo))
      .filter(({ pattern }) => new RegExp(pattern).test(definition.name))
      .sort((a, b) => b.priority - a.priority || a.name.localeCompare(b.name))[0];
  const holds = (steps) => {
    const { editor, original, replica } = setUp();
    const reviews = [];
    for (const [edit, turns] of steps) {
      editor.edit(edit, 0);
      reviews.push(editor.takeReview());
      for (const turn of turns) for (const _ of range(4)) reviews.at(-1 - turn)?.next();
    }
    reviews.reverse().forEach(finish);
    for (const catalog of [replica, setUp(original.storedChanges()).replica]) {
      const { queues, policies, operatorPolicies } = catalog.vhost('/');
      for (const queue of queues.values()) {
        const best = [bestOf(policies, queue), bestOf(operatorPolicies, queue)];
        expect([queue.policy, queue.operatorPolicy]).toEqual(best);
        const limits = best.map((policy) => policy?.definition['max-length'] ?? Infinity);
        expect(queue.options.maxLength ?? Infinity).toBe(Math.min(...limits));
      }
    }
  };
  const steps = fc.array(fc.tuple(step, fc.array(fc.nat(3))), { minLength: 10, maxLength: 30 });
  await fc.assert(fc.property(steps, holds), { seed: 1, numRuns: 300 });
});

test('a worker hears of a queue only when its options differ, and never of a hidden one', () => {
  const { edit, replica } = setUp();
  edit(declare('plain'), declare('limited', { 'x-max-length': 1 }), declare('own', {}, SYSTEM_VHOST));
  replica.observer = { queueChanged: vi.fn() };
  edit(
    setPolicy('p', { 'max-length': 5 }),
    setPolicy('p', { 'max-length': 5, 'queue-mode': 'lazy' }),
    deletePolicy('p'),
  );
  expect(replica.observer.queueChanged.mock.calls.map(([queue]) => queue.definition.name)).toEqual(['plain', 'plain']);
});

test("an exchange takes a policy's alternate unless it has its own", () => {
  const { edit, replica } = setUp();
  const flags = { vhost: '/', type: 'direct', durable: true, autoDelete: false, internal: false };
  edit(
    { kind: 'declare-exchange', exchange: { ...flags, name: 'before', arguments: NO_ARGUMENTS } },
    setPolicy('p', { 'alternate-exchange': 'spare' }),
    {
      kind: 'declare-exchange',
      exchange: { ...flags, name: 'own', arguments: tableOf({ 'alternate-exchange': 'mine' }) },
    },
    { kind: 'put-vhost', name: 'other' },
  );
  const alternateOf = (name) => replica.vhost('/').exchange(name).options.alternate;
  expect(['before', 'own', 'amq.direct', ''].map(alternateOf)).toEqual(['spare', 'mine', 'spare', undefined]);
  expect(replica.vhost('other').exchange('amq.direct').options.alternate).toBeUndefined();
  edit(deletePolicy('p'));
  expect(alternateOf('before')).toBeUndefined();
});

test.for([
  [{ 'ha-mode': 'all', 'max-age': '1D' }, {}, /'ha-mode' is not.*'max-age' is not/],
  [{ 'max-length': '5' }, {}, `'max-length' must be an integer of at least 0, not "5"`],
  [{ expires: 0 }, {}, "'expires' must be"],
  [{ overflow: 'spill' }, {}, "'overflow' must be one of"],
  [{ 'dead-letter-exchange': 'x' }, { isOperator: true }, "'dead-letter-exchange' cannot be set by an operator"],
  [{}, {}, 'definition is empty'],
  [{ expires: 1 }, { applyTo: 'things' }, 'apply-to must be'],
  [{ expires: 1 }, { pattern: '(' }, "pattern '(' is not"],
  [{ expires: 1 }, { vhost: SYSTEM_VHOST }, 'not found'],
])('a policy of %j with %j is refused by name', ([definition, rest, reason]) => {
  expect(() => setUp().edit(setPolicy('p', definition, rest))).toThrow(reason);
});

test('a batch with one bad edit changes nothing', () => {
  const { edit, original } = setUp();
  const edits = [{ kind: 'put-vhost', name: 'new' }, declare('q', {}, 'new')];
  const before = original.storedChanges();
  expect(() => edit({ kind: 'batch', edits: [...edits, setPolicy('p', {})] })).toThrow('definition is empty');
  expect(original.storedChanges()).toEqual(before);
  expect(edit({ kind: 'batch', edits }, { kind: 'batch', edits })).toEqual([true, false]);
});

test("a vhost's patterns have a limit together, which a replacement and another vhost do not count against", () => {
  const { edit } = setUp();
  const costly = (name, rest = {}) => setPolicy(name, { expires: 1 }, { pattern: '[01]{300}', ...rest });
  edit({ kind: 'put-vhost', name: 'other' }, ...range(34).map((n) => costly(`p${n}`)));
  expect(() => edit(costly('more'))).toThrow('too many or too complex together');
  expect(edit(costly('p0', { priority: 1 }), costly('more', { vhost: 'other' }))).toEqual([true, true]);
});
