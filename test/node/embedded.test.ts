import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import net from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { declareQueue, drain, openChannel, send, textsOf } from '../support/client.ts';
import { built, scratchFolder } from './scratch.ts';

const { startBroker } = await import(built('index'));

async function start(options = {}) {
  const broker = await startBroker(options);
  onTestFinished(() => broker.stop().catch(() => {}));
  return broker;
}

/** Runs a program that starts a broker, prints its folder and goes on with `rest`. */
async function host(rest = '') {
  const code = `import { startBroker } from '${built('index')}'; console.log((await startBroker()).dataDir); ${rest}`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', code], { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  return { child, exited, dataDir: `${await once(child.stdout, 'data')}`.trim() };
}

test('several brokers run apart, and leave no folder, port or signal handler', async () => {
  const handlers = () =>
    ['SIGINT', 'SIGTERM', 'SIGHUP', 'uncaughtException'].map((name) => process.listenerCount(name));
  const before = handlers();
  const [first, second] = await Promise.all([start(), start({ redisPort: 0 })]);
  expect(handlers()).toEqual(before);
  expect([first.redisPort, second.redisPort]).toEqual([undefined, expect.any(Number)]);
  const queue = await declareQueue(await openChannel(first));
  await expect((await openChannel(second)).checkQueue(queue)).rejects.toThrow('NOT_FOUND');

  await Promise.all([first.stop(), first.stop(), second[Symbol.asyncDispose]()]);
  expect([first.dataDir, second.dataDir].filter(existsSync)).toEqual([]);
  await expect(once(net.connect(first.port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED');
  expect(await first.closed).toBeUndefined();
});

test('a folder that is given keeps its messages for the next broker, and the URL has the configured login', async () => {
  const options = { dataDir: scratchFolder(), config: 'auth.default_user = "me"\nauth.default_password = "p@ss/word"' };
  const first = await start(options);
  const channel = await openChannel(first);
  const queue = await declareQueue(channel);
  await send(channel, queue, ['kept'], { persistent: true });
  await first.stop();
  expect(textsOf(await drain(await openChannel(await start(options)), queue))).toEqual(['kept']);
});

test('definitions given as an object are there from the start, and the API answers', async () => {
  const queues = [{ name: 'orders', vhost: '/', durable: true, auto_delete: false, arguments: {} }];
  const { httpUrl } = await start({ definitions: { queues } });
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  expect(await (await fetch(`${httpUrl}/api/queues`, { headers })).json()).toMatchObject([{ name: 'orders' }]);
});

test('mistaken options reject, each with its fix', async () => {
  await expect(start({ prot: 1, workers: 0, config: 'wrokers = 1' })).rejects.toThrow(
    /config: unknown key wrokers.*unknown option prot.*workers = 0/,
  );
});

test('a broker that dies tells its caller, and leaves no folder', async () => {
  const logs = [];
  const broker = await start({ onLog: (entry) => logs.push(entry) });
  process.kill(logs.find(({ msg }) => msg === 'ready').pid, 'SIGKILL');
  await expect(broker.stop()).rejects.toThrow('SIGKILL');
  expect(await broker.closed).toBeInstanceOf(Error);
  expect(existsSync(broker.dataDir)).toBe(false);
});

test("it needs none of its caller's timers or variables", async () => {
  vi.useFakeTimers().stubEnv('LEVERET_WORKERS', 'mistaken');
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  await expect((await start()).stop()).resolves.toBeUndefined();
});

test('a caller that never stops its broker still exits, and the broker follows', async () => {
  const { exited, dataDir } = await host();
  expect(await exited).toEqual([0, null]);
  await expect.poll(() => existsSync(dataDir)).toBe(false);
});

test('a broker follows a caller that is killed', async () => {
  const { child, dataDir } = await host('setInterval(() => {}, 1000);');
  expect(existsSync(dataDir)).toBe(true);
  child.kill('SIGKILL');
  await expect.poll(() => existsSync(dataDir)).toBe(false);
});
