// Who gets through the PROXY header, the TLS handshake and the WebSocket upgrade, and what becomes of the others.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { Duplex } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import amqp from 'amqplib';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { PROTOCOL_HEADER } from '../../src/codec/frames.ts';
import { startBroker, type TestBroker } from '../support/broker.ts';
import { makeAuthority } from '../support/certificates.ts';
import { connect, declareQueue, openChannel, range } from '../support/client.ts';
import { connectRedis } from '../support/redis.ts';
import { amqpAt, answerTo, behindProxy, ignore, LISTENERS, nextLog, PROXY_ADDRESS, v1, v2 } from './fixture.ts';

const authority = makeAuthority();
const stranger = makeAuthority('Another authority');
const server = authority.issue('broker');
const { ca } = authority;
const revoked = authority.issue('guest');
const crlFile = authority.save(authority.revoke(revoked));
const ORIGIN = 'https://app.example.com';
let broker: TestBroker;

const configWith = (tlsKeys = '', timeout = '20s') => `${LISTENERS}amqp.handshake_timeout = "${timeout}"
http.allowed_origins = ["${ORIGIN}"]
${server.toml}crl = "${crlFile}"
client_certificates = "optional"
${tlsKeys}`;
const overTls = (options = {}, to = broker) => connect(amqpAt(to.amqpTlsPort, 'amqps'), {}, { ca, ...options });
const external = (identity: object) => overTls({ ...identity, credentials: amqp.credentials.external() });

beforeAll(async () => {
  broker = await startBroker({ config: configWith() });
});
afterAll(async () => {
  await broker.dispose();
  authority.dispose();
  stranger.dispose();
});

describe('the PROXY header', () => {
  test('is not believed from an address that is not trusted', async () => {
    expect(await answerTo(broker.port, v1('127.0.0.1'))).toBe(PROTOCOL_HEADER.toString('latin1'));
  });

  test.each(['port', 'amqpTlsPort', 'redisPort', 'websocketPort'])(
    'is required of a trusted address on %s',
    async (name) => {
      const logged = nextLog(broker);
      expect(await answerTo(broker[name], PROTOCOL_HEADER, PROXY_ADDRESS)).toBe('');
      await logged({
        msg: 'refused a connection at its PROXY header',
        reason: expect.stringMatching(/no PROXY header/),
      });
    },
  );

  test.each([
    ['version 1', Buffer.from('PROXY UNKNOWN\r\n')],
    ['version 2', v2('127.0.0.1', 0x20)],
  ])('of %s without a client does not let guest pass for the proxy', async (_, header) => {
    await expect(connect(amqpAt(await behindProxy(broker.port, header)))).rejects.toThrow(/ACCESS.REFUSED/);
  });

  test('decides whether a Redis client may log in as guest', async () => {
    const client = await connectRedis(await behindProxy(broker.redisPort, v2('203.0.113.7')));
    onTestFinished(() => client.close());
    expect(await client.call('AUTH', 'guest', 'guest')).toEqual({ error: expect.stringMatching(/^WRONGPASS/) });
  });
});

describe('the WebSocket port', () => {
  async function upgrade(options: object, protocols: string[] = []) {
    const socket = new WebSocket(`ws://127.0.0.1:${broker.websocketPort}/any/path`, protocols, options);
    onTestFinished(() => socket.on('error', ignore).terminate());
    await once(socket, 'open');
    return socket;
  }

  test('admits an allowed origin, and agrees to the amqp subprotocol', async () => {
    expect((await upgrade({ origin: ORIGIN }, ['chat', 'amqp'])).protocol).toBe('amqp');
  });

  test.each([`${ORIGIN}.example.net`, `${ORIGIN}:8443`, 'http://app.example.com', 'null', 'its own'])(
    'refuses the origin %s',
    async (name) => {
      const origin = name === 'its own' ? `http://127.0.0.1:${broker.websocketPort}` : name;
      const logged = nextLog(broker);
      await expect(upgrade({ origin })).rejects.toThrow('403');
      await logged({ msg: 'refused a connection at its WebSocket upgrade', origin });
    },
  );

  test('tells other requests what it is for', async () => {
    const request = 'GET / HTTP/1.1\r\nHost: here\r\n\r\n';
    expect(await answerTo(broker.websocketPort, request.repeat(3))).toMatch(/^HTTP\/1.1 426 .*AMQP over WebSocket\n$/s);
    expect(await answerTo(broker.websocketPort, PROTOCOL_HEADER)).toMatch(/^HTTP\/1.1 400 /);
  });

  test('answers a ping and a close, and closes on text', async () => {
    const [polite, texting] = [await upgrade({}), await upgrade({})];
    polite.ping('there?');
    expect(String((await once(polite, 'pong'))[0])).toBe('there?');
    polite.close(1000);
    expect((await once(polite, 'close'))[0]).toBe(1000);
    texting.send('AMQP');
    expect((await once(texting, 'close'))[0]).toBe(1003);
  });

  test('reads a message as it arrives, and does not wait to gather it', async () => {
    const socket = await upgrade({});
    socket.send(PROTOCOL_HEADER, { fin: false });
    expect(String((await once(socket, 'message'))[0])).toContain('Leveret');
  });
});

describe('TLS', () => {
  afterEach(() => broker.reload(configWith()));

  test('says in the log what a client without it did wrong', async () => {
    const logged = nextLog(broker);
    await answerTo(broker.amqpTlsPort, PROTOCOL_HEADER);
    await logged({ msg: 'refused a connection at its TLS handshake', reason: 'wrong version number' });
  });

  test('refuses a version below min_version', async () => {
    await overTls({ maxVersion: 'TLSv1.2' });
    await broker.reload(configWith('min_version = "1.3"'));
    await expect(overTls({ maxVersion: 'TLSv1.2' })).rejects.toThrow(/protocol version/);
  });

  test.each(['optional', 'required'])('with %s client certificates refuses each kind of bad one', async (mode) => {
    const target = mode === 'optional' ? broker : await startBroker({ config: configWith().replace('optional', mode) });
    if (target !== broker) onTestFinished(target.dispose);
    await overTls(authority.issue('someone'), target);
    if (mode === 'optional') await overTls();
    else await expect(overTls({}, target)).rejects.toThrow();
    for (const [{ cert, key }, problem] of [
      [stranger.issue('guest'), 'UNABLE_TO'],
      [authority.issue('guest', { days: -1 }), 'CERT_HAS_EXPIRED'],
      [revoked, 'CERT_REVOKED'],
    ]) {
      const logged = nextLog(target);
      await expect(overTls({ cert, key }, target)).rejects.toThrow();
      await logged({ reason: expect.stringContaining(problem) });
    }
  });

  test("lets EXTERNAL log in under the certificate's name, and only under that", async () => {
    await external(authority.issue('guest'));
    await expect(external(authority.issue('nobody'))).rejects.toThrow();
    await expect(external({})).rejects.toThrow();
    await broker.reload(configWith('login_name = "dns"'));
    await external(authority.issue('nobody', { altNames: ['email:a@example.com', 'DNS:guest'] }));
    await expect(external(authority.issue('guest', { altNames: ['DNS:a, DNS:guest'] }))).rejects.toThrow();
  });

  test('serves a new certificate after a reload, keeps the old one if the new is unfit, and drops nobody', async () => {
    async function servedName() {
      const socket = connectTls({ host: '127.0.0.1', port: broker.amqpTlsPort, ca });
      onTestFinished(() => void socket.destroy());
      await once(socket, 'secureConnect');
      return socket.getPeerCertificate().subject.CN;
    }
    const channel = await openChannel(await overTls());
    const renewed = authority.issue('renewed');
    writeFileSync(server.certFile, renewed.cert);
    expect(JSON.stringify(await broker.reload())).toMatch(/is not the key of/);
    expect(await servedName()).toBe('broker');
    writeFileSync(server.keyFile, renewed.key);
    await broker.reload();
    // These stay open, so they are spread over both workers.
    for (let i = 0; i < 4; i++) expect(await servedName()).toBe('renewed');
    await declareQueue(channel);
  });
});

test('clients that break off at any byte, or go on with nonsense, do no harm', async () => {
  const upgrade = `GET / HTTP/1.1\r\nHost: here\r\nUpgrade: websocket\r\nConnection: Upgrade\r
Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ${'A'.repeat(22)}==\r\n\r\n\x82\x88\0\0\0\0${PROTOCOL_HEADER}\x89\x80\0\0\0\0`;
  const hello = await new Promise<Buffer>((resolve) => {
    connectTls({ socket: new Duplex({ read: ignore, write: resolve }) }).on('error', ignore);
  });
  const openings = { websocketPort: Buffer.from(upgrade, 'latin1'), amqpTlsPort: hello, port: PROTOCOL_HEADER };
  const endings = [
    (socket) => socket.end(),
    (socket) => socket.resetAndDestroy(),
    (socket) => socket.end('\xff'.repeat(40)),
  ];
  for (const [listener, opening] of Object.entries(openings)) {
    const bytes = Buffer.concat([v2('127.0.0.9'), opening]);
    const cuts = range(bytes.length + 1).filter((at) => at % 7 === 0 || at > bytes.length - 24);
    for (const ending of endings) {
      const visits = cuts.map((at) => {
        const socket = dial({ host: '127.0.0.1', port: broker[listener], localAddress: PROXY_ADDRESS });
        socket
          .on('error', ignore)
          .resume()
          .write(bytes.subarray(0, at), () => ending(socket));
        return new Promise((resolve) => socket.once('close', resolve));
      });
      await Promise.all(visits);
    }
  }
  await declareQueue(await openChannel(await overTls()));
});

test('a client that stalls at any step is dropped, and none of the refused is still counted', async () => {
  await broker.reload(configWith('', '300ms'));
  const logged = nextLog(broker);
  await Promise.all([
    answerTo(broker.port, 'PROXY TCP4', PROXY_ADDRESS),
    answerTo(broker.redisTlsPort, ''),
    answerTo(broker.websocketPort, 'GET / HTTP/1.1\r\n'),
  ]);
  for (const step of ['PROXY header', 'TLS handshake', 'WebSocket upgrade']) {
    await logged({ msg: `refused a connection at its ${step}`, reason: 'it timed out' });
  }
  expect(JSON.stringify(await broker.reload(`amqp.max_connections = 1\n${configWith()}`))).toMatch(
    /"changed":.*max_conn/,
  );
  await expect.poll(() => connect(broker).then(() => 'admitted', String)).toBe('admitted');
});
