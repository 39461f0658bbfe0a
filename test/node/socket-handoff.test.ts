import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync } from 'node:fs';
import net from 'node:net';
import { devNull } from 'node:os';
import { text } from 'node:stream/consumers';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { inspectMachine } from '../../src/config/machine.ts';
import { Handoff } from '../../src/node/socket-handoff.ts';
import { built } from './scratch.ts';

const openDescriptors = () => readdirSync('/dev/fd').length;

async function start(beforeSend = (_socket) => {}) {
  const handoff = new Handoff(2);
  const counts = new Int32Array(new SharedArrayBuffer(8));
  const workers = handoff.ports.map((port, index) => {
    const workerData = { moduleUrl: built('node/socket-handoff'), port, index, counts };
    return new Worker(new URL('./handoff-worker.js', import.meta.url), { workerData, transferList: [port] });
  });
  await Promise.all(workers.map((worker) => once(worker, 'message')));

  let sent = 0;
  const acceptor = net.createServer({ pauseOnConnect: true }, (socket) => {
    beforeSend(socket);
    handoff.send(sent++ % 2, socket, 'a');
  });
  await once(acceptor.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  const connect = () => net.connect(acceptor.address().port, '127.0.0.1');

  async function stop() {
    acceptor.close();
    handoff.close();
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
  onTestFinished(stop);
  return {
    workers,
    connect,
    exchange: (message) => text(connect().end(message)),
    tally: () => ({ sent, accepted: Atomics.load(counts, 0), closed: Atomics.load(counts, 1) }),
  };
}

test('the chosen worker gets the socket unread, with its address', async () => {
  const { exchange } = await start();
  const long = 'abcdefg'.repeat(10_000);
  expect(await exchange('first')).toBe('0 127.0.0.1 first');
  expect(await exchange(long)).toBe(`1 127.0.0.1 ${long}`);
});

test('thousands of clients at once each get their own bytes back, and leave no descriptor', async () => {
  const { exchange, tally } = await start();
  // With its first socket, libuv opens a spare descriptor for each thread.
  await Promise.all(['a', 'b'].map(exchange));
  await expect.poll(tally).toEqual({ sent: 2, accepted: 2, closed: 2 });
  const before = openDescriptors();
  const names = Array.from({ length: 3000 }, (_, n) => `client-${n}`);
  const replies = await Promise.all(names.map(exchange));
  expect(replies.map((reply) => reply.split(' ')[2])).toEqual(names);
  await expect.poll(tally).toEqual({ sent: 3002, accepted: 3002, closed: 3002 });
  await expect.poll(openDescriptors).toBeLessThanOrEqual(before);
});

test('a client that resets is accepted once and closed once', async () => {
  const { connect, tally } = await start();
  for (let n = 0; n < 100; n++) {
    const client = connect().on('connect', () => client.resetAndDestroy());
  }
  await expect.poll(tally).toEqual({ sent: 100, accepted: 100, closed: 100 });
});

test('lost sockets are counted and do not displace the others', async () => {
  let arrivals = 0;
  const { exchange, tally } = await start((socket) => arrivals++ % 3 === 0 || socket.destroy());
  const replies = await Promise.all(Array.from({ length: 90 }, () => exchange('a').catch(() => '')));
  expect(replies.filter((reply) => reply.endsWith(' a'))).toHaveLength(30);
  await expect.poll(tally).toEqual({ sent: 90, accepted: 90, closed: 90 });
});

test('a socket sent to a worker that has left is closed', async () => {
  const { workers, connect } = await start();
  await workers[0].terminate();
  expect(await text(connect())).toBe('');
});

test('sockets that a worker never took are closed when it ends', async () => {
  const { workers, connect, tally } = await start();
  workers[0].postMessage('hang');
  await once(workers[0], 'message');
  const reply = text(connect());
  await expect.poll(() => tally().sent).toBe(1);
  await workers[0].terminate();
  expect(await reply).toBe('');
});

test('a socket for whose copy no descriptor is left is closed and counted, and the next one is served', async () => {
  const setLimit = (count) => execFileSync('prlimit', ['--pid', `${process.pid}`, `--nofile=${count}:`]);
  const { openFiles } = inspectMachine();
  const hoard: number[] = [];
  const { exchange, connect, tally } = await start(() => {
    if (tally().sent > 0) return;
    expect(() => {
      for (;;) hoard.push(openSync(devNull, 'r'));
    }).toThrow(/EMFILE/);
    queueMicrotask(() => hoard.forEach((fd) => void closeSync(fd)));
  });
  setLimit(openDescriptors() + 100);
  onTestFinished(() => void setLimit(openFiles));
  expect(await text(connect())).toBe('');
  expect(await exchange('a')).toBe('1 127.0.0.1 a');
  await expect.poll(tally).toEqual({ sent: 2, accepted: 2, closed: 2 });
});
