import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { connectEtcd } from '../../src/cluster/etcd.ts';
import { ABSENT } from '../../src/cluster/store.ts';
import { makeAuthority } from '../support/certificates.ts';
import { uniqueName } from '../support/client.ts';
import { startEtcd, startEtcdCluster, type TestEtcd } from '../support/etcd.ts';

function open(members: { url: string }[], settings = {}) {
  const store = connectEtcd(
    members.map(({ url }) => url),
    settings,
  );
  onTestFinished(() => store.close());
  return store;
}

const put = (store, key, value = 'v', lease = undefined) => store.commit({ expect: {}, put: [{ key, value, lease }] });
const keysOf = async (store, prefix) => [...(await store.list(prefix)).keys()];

/** Every call is bounded, so on a busy machine the first may be too slow. */
async function reached(store) {
  await expect.poll(() => store.list('leveret/')).toBeInstanceOf(Map);
  return store;
}

describe('one member', () => {
  let etcd: TestEtcd;
  beforeAll(async () => {
    etcd = await startEtcd();
  });
  afterAll(() => etcd.dispose());

  test('a commit happens whole, and only if every key has the expected revision', async () => {
    const store = await reached(open([etcd]));
    const create = { expect: { 'a/1': ABSENT }, put: ['a/1', 'a/é', 'a0'].map((key) => ({ key, value: 'ü' })) };
    const revision = await store.commit(create);
    const entry = { value: 'ü', revision, lease: '0' };
    expect(Object.fromEntries(await store.list('a/'))).toEqual({ 'a/1': entry, 'a/é': entry });
    expect(await store.commit(create)).toBeUndefined();

    const replace = { expect: { 'a/1': revision }, put: [{ key: 'a/1', value: '' }] };
    const next = await store.commit(replace);
    expect(await store.commit(replace)).toBeUndefined();
    expect(Object.fromEntries(await store.list('a/'))).toEqual({
      'a/1': { value: '', revision: next, lease: '0' },
      'a/é': entry,
    });
  });

  test('a key goes with its lease, whether that is revoked or left to expire', async () => {
    const store = await reached(open([etcd]));
    const [kept, revoked, forgotten] = await Promise.all([60, 60, 2].map((seconds) => store.grant(seconds)));
    for (const lease of [forgotten, kept, revoked]) await put(store, `b/${lease}`, 'v', lease);
    expect((await store.list('b/')).get(`b/${kept}`)?.lease).toBe(kept);
    await store.revoke(revoked);
    await store.revoke(revoked);
    await expect.poll(() => keysOf(store, 'b/')).toEqual([`b/${kept}`]);
    expect(await Promise.all([kept, revoked, forgotten].map((lease) => store.renew(lease)))).toEqual([
      true,
      false,
      false,
    ]);
    await expect(put(store, 'b/late', 'v', revoked)).rejects.toThrow('lease not found');
  });

  test('calls fail while etcd is down, and calls and watches go on once it is back', async () => {
    const store = await reached(open([etcd]));
    const changed = vi.fn();
    store.watch('c/', changed);
    await expect.poll(() => changed.mock.calls.length).toBe(1);
    await put(store, 'c/1');
    await expect.poll(() => changed.mock.calls.length).toBe(2);
    await etcd.stop();
    await expect(store.list('c/')).rejects.toThrow(`etcd at ${etcd.url}`);
    await etcd.start();
    await expect.poll(() => changed.mock.calls.length).toBe(3);
    await put(store, 'c/2');
    await expect.poll(() => changed.mock.calls.length).toBe(4);
  });

  test('a paused etcd fails calls, takes no commit twice, and leaves no connections behind', async () => {
    const store = await reached(open([etcd]));
    const key = uniqueName();
    const descriptors = () => readdirSync('/proc/self/fd').length;
    const before = descriptors();
    etcd.pause();
    onTestFinished(etcd.resume);
    await expect(put(store, key)).rejects.toThrow('no answer in time');
    for (let round = 0; round < 2; round++) await expect(store.list(key)).rejects.toThrow('no answer in time');
    await expect.poll(descriptors).toBeLessThanOrEqual(before);
    etcd.resume();
    await reached(store);
    const { kvs = [] } = JSON.parse(await etcd.control('get', key, '--write-out=json'));
    expect(kvs.filter(({ version }) => version > 1)).toEqual([]);
  });
});

test('another member answers when one is dead or silent', async () => {
  const members = await startEtcdCluster(3);
  onTestFinished(() => Promise.all(members.map((each) => each.dispose())));
  const store = await reached(open(members));
  const lease = await store.grant(60);
  members[0].pause();
  await expect.poll(() => store.renew(lease)).toBe(true);
  members[0].resume();
  await members[1].stop();
  await expect.poll(() => put(store, 'k', 'v', lease)).toBeDefined();
  expect(await keysOf(await reached(open([members[1], members[2]])), 'k')).toEqual(['k']);
});

test('TLS, a login whose token expires, and a login by certificate all work', async () => {
  const authority = makeAuthority();
  onTestFinished(authority.dispose);
  const etcd = await startEtcd({ tls: authority.issue('root'), args: ['--auth-token-ttl=1', '--bcrypt-cost=4'] });
  onTestFinished(etcd.dispose);
  const holder = (name: string) => {
    const { caFile, certFile, keyFile } = authority.issue(name);
    return { etcdCaFile: caFile, etcdCertFile: certFile, etcdKeyFile: keyFile };
  };
  const login = { ...holder('nobody'), etcdUser: 'leveret', etcdPassword: 'hunter2' };
  await reached(open([etcd], login));
  for (const command of [
    'user add root:root',
    'user grant-role root root',
    'role add leveret',
    'role grant-permission leveret --prefix readwrite leveret/',
    'user add leveret:hunter2',
    'user grant-role leveret leveret',
    'auth enable',
  ]) {
    await etcd.control(...command.split(' '));
  }

  const store = await reached(open([etcd], login));
  expect(await put(store, 'leveret/1')).toBeDefined();
  await expect(put(store, 'other/1')).rejects.toThrow('permission denied');
  // Any use of the token would renew it, so there is nothing to poll.
  await sleep(2500);
  expect(await put(store, 'leveret/2')).toBeDefined();

  expect(await keysOf(await reached(open([etcd], holder('leveret'))), 'leveret/')).toEqual(['leveret/1', 'leveret/2']);
  await expect(open([etcd], { ...login, etcdPassword: 'wrong' }).list('leveret/')).rejects.toThrow(
    'authentication failed',
  );
  await expect(open([etcd], { ...login, etcdCaFile: undefined }).list('leveret/')).rejects.toThrow(/certificate/);
  expect(() => open([etcd], { etcdCaFile: 'missing.pem' })).toThrow(/\[etcd\].*missing.pem/);
});
