import { join } from 'node:path';
import { expect, test } from 'vitest';
import { adminOf, createUser, createVhost } from '../access/fixture.ts';
import { openChannel } from '../support/client.ts';
import { check, labels, leveret, repair, serve, store, takeLabels } from './commands.ts';
import { edit } from './files.ts';

test('a repair keeps a vhost whose definition is lost, and brings back neither a deleted one nor a lost user', async () => {
  const broker = await serve();
  const admin = adminOf(broker);
  const [kept, deleted] = [
    await createVhost(admin, 'kept', { description: 'spoil-me' }),
    await createVhost(admin, 'gone'),
  ];
  await createUser(admin, { name: 'lost', vhost: 'kept', tags: 'spoil-me' });
  await admin.put(['policies', 'kept', 'p'], { pattern: '', definition: { 'max-length': 9 } });
  for (const account of [kept, deleted]) {
    const channel = await openChannel(account);
    await channel.assertQueue('q');
    await store(channel, 'q', labels('m', 3));
  }
  await admin.delete(['vhosts', 'gone']);
  await broker.stop();
  expect(await check(broker.dataDir)).toMatchObject({ code: 0 });

  edit(join(broker.dataDir, 'catalog'), (bytes) => {
    for (const at of [bytes.indexOf('spoil-me'), bytes.lastIndexOf('spoil-me')]) bytes.write('S', at);
  });
  const { output } = await repair(broker.dataDir);
  expect(output).toContain("lost: the description, tags and limits of vhost 'kept'");
  expect(output).toContain('review who has access');
  await broker.restart();
  expect(await admin.get(['queues'])).toMatchObject([{ vhost: 'kept', name: 'q', policy: 'p' }]);
  expect(await admin.get(['vhosts'])).toMatchObject([{ name: '/' }, { name: 'kept' }]);
  expect(await admin.get(['vhosts', 'kept', 'permissions'])).toMatchObject([{ user: 'guest' }]);
  expect(await takeLabels(kept, 'q')).toEqual(labels('m', 3));
});

test('reset-admin lets an operator back in who has deleted the last administrator', async () => {
  const broker = await serve();
  const admin = adminOf(broker);
  await createUser(admin, { name: 'other' });
  await admin.delete(['users', 'guest']);
  expect((await leveret(broker.dataDir, 'store', 'reset-admin')).code).not.toBe(0);
  await broker.kill();
  expect(await leveret(broker.dataDir, 'store', 'reset-admin')).toMatchObject({ code: 0 });
  await broker.restart();
  expect(await admin.get(['users'])).toMatchObject([{ name: 'guest', tags: ['administrator'] }, { name: 'other' }]);
});
