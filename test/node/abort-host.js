// Leads several times in one process, as a cluster's node does, and aborts each broker under load. Prints what is left.
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { get } from 'node:http';
import amqp from 'amqplib';
import { loadSettings } from '../../dist/src/config/load.js';
import { Door } from '../../dist/src/node/door.js';
import { lockFolder } from '../../dist/src/node/folder-lock.js';
import { createLogger } from '../../dist/src/node/logger.js';
import { Mirrors } from '../../dist/src/node/mirror-thread.js';
import { startBroker } from '../../dist/src/node/start.js';

const TERMS = 3;
const flags = { dataDir: process.argv[2], workers: '2', amqpPort: '0', httpPort: '0', metricsPort: '0' };
const settings = { ...loadSettings({ flags }).settings, clusterListen: { host: '127.0.0.1', port: 0 } };
const log = createLogger('error');
const lock = await lockFolder(settings.dataDir);
const door = await Door.open(settings, log, () => ({ problems: [] }));
const terms = [];

for (let term = 0; term < TERMS; term++) {
  const mirrors = new Mirrors(settings.dataDir, settings.workers, () => {});
  mirrors.mandate.extendTo(Number.MAX_SAFE_INTEGER);
  const broker = await startBroker(settings, log, {
    lock,
    door,
    disk: mirrors.main.disk,
    mirrors: mirrors.setups,
    isInDoubt: true,
    opened: async () => {},
    problems: () => [],
  });
  // Node leaks the files of a thread that is ended in the middle of an import, and this waits for the last one.
  const [page] = await once(get({ port: broker.ports.httpPort, host: '127.0.0.1', agent: false }), 'response');
  await once(page.resume(), 'close');
  const connection = (await amqp.connect(`amqp://127.0.0.1:${broker.ports.amqpPort}`)).on('error', () => {});
  const cut = new Promise((resolve) => connection.on('close', resolve));
  const channel = await connection.createConfirmChannel();
  const { messageCount } = await channel.assertQueue('kept');
  channel.sendToQueue('kept', Buffer.from('confirmed'), { persistent: true });
  await channel.waitForConfirms();

  // From here on the catalog's syncs never end, so the declare and the stop both hang.
  mirrors.close();
  channel.assertQueue(`late-${term}`).catch(() => {});
  door.hold();
  if (term % 2 === 1) void broker.stop();
  await Promise.all([broker.abort(), broker.abort(), cut]);
  await new Promise((resolve) => setImmediate(resolve));
  terms.push({
    messageCount,
    descriptors: readdirSync('/proc/self/fd').length,
    threads: readdirSync('/proc/self/task').length,
  });
}
door.close();
await lock.release();
console.log(JSON.stringify(terms));
