// What each way in costs: the same transient messages, published and consumed over TCP, PROXY, TLS and WebSocket.
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { createWebSocketStream, WebSocket } from 'ws';
import { cpuSeconds } from '../../../native-bench/process-usage.ts';
import { startBroker } from '../../support/broker.ts';
import { makeAuthority } from '../../support/certificates.ts';
import { range, uniqueName } from '../../support/client.ts';
import { contentFrames, methodFrame, RawClient } from '../../support/raw-client.ts';
import { ignore, LISTENERS, PROXY_ADDRESS, v1 } from '../../transport/fixture.ts';

const WARM_UP_MS = 300;
const RUN_MS = 1500;
const host = '127.0.0.1';

/** `window` batches are on their way at a time. */
const LOADS = {
  '100 B': { sizeBytes: 100, batch: 500, window: 8, consumers: 1 },
  '1 MiB': { sizeBytes: 2 ** 20, batch: 1, window: 8, consumers: 1 },
  '100 B to 100': { sizeBytes: 100, batch: 100, window: 4, consumers: 100 },
  'one at a time': { sizeBytes: 100, batch: 1, window: 1, consumers: 1 },
};

/** A mask of zeros spares the client, and costs the broker the same. */
const webSocket = (url: string, ca?: string) => createWebSocketStream(new WebSocket(url, { ca, generateMask: ignore }));

const CARRIERS = {
  TCP: ({ port }) => connect({ host, port, noDelay: true }),
  PROXY({ port }) {
    const socket = connect({ host, port, localAddress: PROXY_ADDRESS, noDelay: true });
    socket.write(v1(host));
    return socket;
  },
  TLS: ({ amqpTlsPort }, ca) => connectTls({ host, port: amqpTlsPort, ca }).setNoDelay(),
  ws: ({ websocketPort }) => webSocket(`ws://${host}:${websocketPort}`),
  wss: ({ websocketPort }, ca) => webSocket(`wss://${host}:${websocketPort}`, ca),
};

async function measure(pid: number, dial, { sizeBytes, batch, window, consumers }) {
  const clients = range(consumers + 1).map(() => new RawClient(dial()));
  for (const client of clients) {
    await client.logIn();
    await client.tune();
    await client.call(1, 'channel.open');
  }
  const [publisher, ...readers] = clients;
  const address = { exchange: 'amq.direct', routingKey: uniqueName() };
  const content = contentFrames(1, Buffer.alloc(sizeBytes), {}, publisher.frameMax);
  const publishes = Buffer.concat(range(batch).flatMap(() => [methodFrame(1, 'basic.publish', address), ...content]));
  const delivery = Buffer.concat([methodFrame(1, 'basic.deliver', { ...address, consumerTag: 'c' }), ...content]);
  let [sent, receivedBytes, isRunning] = [0, 0, true];
  function refill() {
    const done = Math.floor(receivedBytes / (delivery.length * batch * consumers));
    for (; isRunning && sent < done + window; sent++) publisher.socket.write(publishes);
  }
  for (const reader of readers) {
    const { queue } = await reader.call(1, 'queue.declare', { exclusive: true });
    await reader.call(1, 'queue.bind', { queue, ...address });
    await reader.call(1, 'basic.consume', { queue, consumerTag: 'c', noAck: true });
    reader.socket.removeAllListeners('data').on('data', (chunk) => {
      receivedBytes += chunk.length;
      refill();
    });
  }
  refill();
  const sample = () => [performance.now() / 1000, cpuSeconds(pid), receivedBytes / delivery.length];
  await sleep(WARM_UP_MS);
  const before = sample();
  await sleep(RUN_MS);
  const [seconds, cpu, deliveries] = sample().map((value, index) => value - before[index]);
  isRunning = false;
  await expect.poll(() => receivedBytes).toBe(sent * batch * consumers * delivery.length);
  await Promise.all(clients.map(({ socket }) => once(socket.destroy(), 'close')));
  return `${Math.round(deliveries / seconds)}/s, ${Number(((cpu / deliveries) * 1e6).toPrecision(2))} µs`;
}

test("deliveries a second, and the broker's CPU time for each", async () => {
  const authority = makeAuthority();
  onTestFinished(authority.dispose);
  const table = {};
  for (const [name, open] of Object.entries(CARRIERS)) {
    const config = `${LISTENERS}${authority.issue('broker').toml}for_websocket = ${name === 'wss'}`;
    const broker = await startBroker({ config, workers: 1 });
    onTestFinished(broker.dispose);
    table[name] = {};
    for (const [title, load] of Object.entries(LOADS))
      table[name][title] = await measure(broker.pid, () => open(broker, authority.ca), load);
    await broker.stop();
  }
  console.table(table);
});
