// The login path of one thread and the main thread, with a clock and a pool that the test controls.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Doorkeeper, MAX_WAITING_PER_ORIGIN, REFUSAL_MS } from '../../src/auth/doorkeeper.ts';
import { Logins } from '../../src/auth/logins.ts';
import { hashPassword, RABBITMQ_SHA256, SCRYPT } from '../../src/auth/passwords.ts';
import { Catalog } from '../../src/catalog/catalog.ts';
import { systemClock } from '../../src/queue/clock.ts';
import { range } from '../support/client.ts';

const HASH_MS = 100;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A slow user's password is the text of its stored hash, so that no real scrypt need run. */
function setUp() {
  const catalog = new Catalog();
  const setUser = (name, password) =>
    catalog.apply({ kind: 'set-user', user: { name, password, tags: [], limits: {} } });
  setUser('guest', hashPassword(Buffer.from('guest'), RABBITMQ_SHA256));
  setUser('fast', hashPassword(Buffer.from('right'), RABBITMQ_SHA256));
  setUser('slow', { algorithm: SCRYPT, hash: 'right' });
  setUser('certified', null);
  const settings = { loopbackUsers: ['guest'] };
  const warn = vi.fn();
  const pool = vi.fn(async ({ password, stored }) => {
    await new Promise((resolve) => setTimeout(resolve, HASH_MS));
    return Buffer.from(password).toString() === stored.hash;
  });
  const clock = { ...systemClock, now: () => Date.now() };
  const doorkeeper = new Doorkeeper({ catalog, settings, clock, pool, poolThreads: 1, warn });
  const newThread = () => new Logins(catalog, settings, (attempt) => doorkeeper.verify(attempt));
  const logins = newThread();

  async function attempt(user, password, address = '10.0.0.1', { thread = logins, proxy = undefined } = {}) {
    const startMs = Date.now();
    const found = await thread.logIn({ user, password: password && Buffer.from(password), address, proxy });
    return { isIn: found !== undefined, tookMs: Date.now() - startMs };
  }
  return { catalog, setUser, warn, pool, newThread, attempt };
}

async function outcomes(attempts) {
  await vi.runAllTimersAsync();
  return Promise.all(attempts);
}

test('a storm of identical logins from many addresses and threads costs one hash, and later ones no wait', async () => {
  const { attempt, pool, newThread } = setUp();
  const storm = range(500).map((n) =>
    attempt('slow', 'right', `10.0.0.${n % 50}`, n % 2 ? { thread: newThread() } : {}),
  );
  expect(await outcomes(storm)).toEqual(storm.map(() => ({ isIn: true, tookMs: HASH_MS })));
  expect(await attempt('slow', 'right', '10.9.9.9')).toEqual({ isIn: true, tookMs: 0 });
  expect(pool).toHaveBeenCalledTimes(1);
});

test.for([
  ['an unknown user', 'nobody', 'right'],
  ['a wrong password for a slow hash', 'slow', 'wrong'],
  ['a wrong password for a fast hash', 'fast', 'wrong'],
  ['a password for a user who has none', 'certified', 'right'],
  ['guest from another machine', 'guest', 'guest'],
  ['an overlong password', 'slow', 'x'.repeat(100_000)],
  ['a certificate for an unknown user', 'nobody', undefined],
])('%s takes the same time and work as any other refusal', async ([, user, password]) => {
  const { attempt, pool } = setUp();
  expect(await outcomes([attempt(user, password)])).toEqual([{ isIn: false, tookMs: REFUSAL_MS }]);
  expect(pool).toHaveBeenCalledTimes(1);
});

test('guest comes in from loopback, but not from the loopback of a proxy elsewhere', async () => {
  const { attempt } = setUp();
  const attempts = [
    attempt('guest', 'guest', '::1'),
    attempt('guest', 'guest', '127.0.0.2'),
    attempt('guest', 'guest', '127.0.0.1', { proxy: '10.0.0.1' }),
    attempt('guest', 'guest', ''),
  ];
  expect((await outcomes(attempts)).map(({ isIn }) => isIn)).toEqual([true, true, false, false]);
});

test('guesses in parallel are answered one a second, the right one too, while other addresses and users pass', async () => {
  const { attempt } = setUp();
  const guesses = ['a', 'b', 'c', 'right'].map((password, n) => attempt('fast', password, `2001:db8::${n + 1}`));
  const others = [attempt('fast', 'right', '2001:db8:0:1::1'), attempt('certified', undefined, '2001:db8::1')];
  expect((await outcomes(guesses)).map(({ tookMs }) => tookMs / REFUSAL_MS)).toEqual([1, 2, 3, 3]);
  expect(await Promise.all(others)).toEqual(others.map(() => ({ isIn: true, tookMs: 0 })));
  expect((await guesses[3]).isIn).toBe(true);
});

test('a flood from one address queues a bounded number of hashes, and another address goes next', async () => {
  const { attempt, pool } = setUp();
  const flood = range(300).map((n) => attempt(`user-${n}`, 'guess'));
  await vi.advanceTimersByTimeAsync(1);
  const [bystander] = await outcomes([attempt('slow', 'right', '10.0.0.2'), ...flood]);
  expect(bystander.isIn).toBe(true);
  expect(bystander.tookMs).toBeLessThanOrEqual(3 * HASH_MS);
  expect(pool).toHaveBeenCalledTimes(MAX_WAITING_PER_ORIGIN + 1);
});

test('a flood from many addresses leaves no backlog of hashes', async () => {
  const { attempt } = setUp();
  const flood = await outcomes(range(300).map((n) => attempt('slow', `guess-${n}`, `10.1.${n >> 8}.${n & 255}`)));
  expect(Math.max(...flood.map(({ tookMs }) => tookMs))).toBeLessThan(12_000);
});

test('refusals take a few log lines, which hold no password and no unknown name', async () => {
  const { attempt, warn } = setUp();
  await outcomes([...range(60).map((n) => attempt(`hunter${n}`, 'hunter2')), attempt('fast', 'hunter2', '10.0.0.2')]);
  expect(warn.mock.calls.length).toBe(5);
  expect(warn).toHaveBeenCalledWith({ address: '10.0.0.2', user: 'fast', reason: 'wrong password' }, 'login refused');
  expect(warn).toHaveBeenLastCalledWith({ count: 57 }, 'more logins were refused');
  expect(JSON.stringify(warn.mock.calls)).not.toContain('hunter');
});

test('a password stops working when it is changed, whether it is cached or being checked', async () => {
  const { attempt, setUser } = setUp();
  expect(await outcomes([attempt('slow', 'right')])).toMatchObject([{ isIn: true }]);
  setUser('slow', { algorithm: SCRYPT, hash: 'second' });
  const attempts = [attempt('slow', 'second', '10.0.0.2'), attempt('slow', 'right')];
  await vi.advanceTimersByTimeAsync(HASH_MS / 2);
  setUser('slow', { algorithm: SCRYPT, hash: 'third' });
  expect(await outcomes(attempts)).toMatchObject([{ isIn: false }, { isIn: false }]);
});
