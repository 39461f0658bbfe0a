// @cloudamqp/amqp-client in Chromium, over WebSocket.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { basename } from 'node:path';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startBroker, type TestBroker } from '../support/broker.ts';
import { makeAuthority } from '../support/certificates.ts';
import { launchChromium } from '../support/chromium.ts';
import { collect, declareQueue, openChannel, range } from '../support/client.ts';

const LIBRARY = new URL('../../node_modules/@cloudamqp/amqp-client/lib/mjs/', import.meta.url);
const PAGE = `<script type="module">
  import { AMQPWebSocketClient } from './amqp-websocket-client.js';
  window.AMQPWebSocketClient = AMQPWebSocketClient;
</script>`;

const site = createServer(async ({ url }, response) => {
  const isScript = url.endsWith('.js');
  response.setHeader('content-type', isScript ? 'text/javascript' : 'text/html');
  response.end(isScript ? await readFile(new URL(basename(url), LIBRARY)) : PAGE);
});
const authority = makeAuthority();
const brokers: Record<string, TestBroker> = {};
let browser: Browser;
let origin: string;

beforeAll(async () => {
  await once(site.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${site.address().port}`;
  const config = `websocket_port = 0\nhttp.allowed_origins = ["${origin}"]\n`;
  [browser, brokers.ws, brokers.wss] = await Promise.all([
    launchChromium(),
    startBroker({ config }),
    startBroker({ config: `${config}${authority.issue('broker').toml}for_websocket = true`, workers: 1 }),
  ]);
});
afterAll(async () => {
  await Promise.all([browser?.close(), ...Object.values(brokers).map((broker) => broker.dispose())]);
  site.close();
  authority.dispose();
});

/** A page with `client` connected. */
async function openPage(from: string, scheme: string) {
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  onTestFinished(() => page.close());
  await page.goto(from);
  await page.evaluate(async (url) => {
    window.client = new AMQPWebSocketClient(url, '/', 'guest', 'guest');
    window.errors = [];
    client.onerror = (error) => errors.push(error.message);
    await client.connect().catch(() => Promise.reject(new Error('could not connect')));
  }, `${scheme}://127.0.0.1:${brokers[scheme].websocketPort}`);
  return page;
}

test.each(['ws', 'wss'])('a page subscribes, acks, publishes and closes cleanly over %s', async (scheme) => {
  const channel = await openChannel(brokers[scheme]);
  const replies = await declareQueue(channel);
  const inbox = await collect(channel, replies);
  const page = await openPage(origin, scheme);
  await page.evaluate(async (replies) => {
    const channel = await client.channel();
    await channel.confirmSelect();
    await channel.basicQos(50);
    const { name } = await channel.queueDeclare('', { exclusive: true });
    await channel.queueBind(name, 'amq.topic', 'prices.*');
    window.echoes = [];
    await channel.basicConsume(name, { noAck: false }, (message) => {
      echoes.push(channel.basicPublish('', replies, message.body).then(() => channel.basicAck(message.deliveryTag)));
    });
  }, replies);

  const bodies = [...range(300), 5_000_000].map((size) => Buffer.alloc(size, `price ${size} `));
  for (const body of bodies) channel.publish('amq.topic', 'prices.tea', body);
  const echoed = await inbox.until(bodies.length);
  expect(echoed.findIndex(({ content }, index) => !content.equals(bodies[index]))).toBe(-1);
  const errors = await page.evaluate(async () => {
    await Promise.all(echoes);
    const closed = new Promise((resolve) => client.socket.addEventListener('close', resolve));
    await client.close();
    await closed;
    return errors;
  });
  expect(errors).toEqual([]);
});

test('the same page from another origin cannot connect', async () => {
  const other = origin.replace('127.0.0.1', 'localhost');
  await expect(openPage(other, 'ws')).rejects.toThrow('could not connect');
  await expect.poll(() => brokers.ws.logs).toContainEqual(expect.objectContaining({ origin: other }));
});
