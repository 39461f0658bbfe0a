// Two doors in this process. Behind the leader's, a real hand-off and lobby lead to a server that names its client and echoes.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { Acceptor } from '../../src/node/acceptor.ts';
import { Door } from '../../src/node/door.ts';
import { Handoff, receiveSockets } from '../../src/node/socket-handoff.ts';
import { systemClock } from '../../src/queue/clock.ts';
import { readBuffer } from '../../src/transport/connection-set.ts';
import { endpointsOf } from '../../src/transport/endpoints.ts';
import { Lobby } from '../../src/transport/lobby.ts';
import { readTlsFiles } from '../../src/transport/tls-files.ts';
import { makeAuthority } from '../support/certificates.ts';
import { range } from '../support/client.ts';
import { freePorts } from '../support/rabbitmq.ts';
import { answerTo, ignore, PROXY_ADDRESS, v2 } from './fixture.ts';

const host = '127.0.0.1';
const authority = makeAuthority();
const { certFile, keyFile, caFile } = authority.issue('node');
afterAll(authority.dispose);

const SETTINGS = {
  ...{ bind: host, amqpPort: 0, amqpTlsPort: 0, httpPort: 0, metricsPort: 0, trustedProxies: [PROXY_ADDRESS] },
  ...{ tlsCertFile: certFile, tlsKeyFile: keyFile, tlsCaFile: caFile, tlsClientCertificates: 'optional' },
  ...{ tlsMinVersion: '1.2', tlsLoginName: 'common_name', handshakeTimeoutMs: 20_000, maxConnections: 1000 },
  clusterSecret: 'shared',
};

const echoServer = {
  accept(open) {
    const buffer = readBuffer.bytes;
    const socket = open({ buffer, callback: (size) => socket.write(Buffer.from(buffer.subarray(0, size))) });
    socket.on('error', ignore).on('drain', () => socket.resume());
    socket.write(`${JSON.stringify(endpointsOf(socket))}\n`);
  },
};

async function openNode(changes = {}) {
  const [port] = await freePorts(1);
  const settings = { ...SETTINGS, clusterListen: { host, port }, ...changes };
  const warnings: object[] = [];
  const status = { role: 'follower', leader: undefined, epoch: 7, isInSync: true, problems: ['etcd is away'] };
  const door = await Door.open(settings, { warn: (fields) => warnings.push(fields) }, () => status);
  onTestFinished(() => door.close());

  async function lead() {
    const handoff = new Handoff(1);
    const lobby = new Lobby({ settings, clock: systemClock, log: ignore }, { amqp: echoServer }, ignore);
    lobby.useTls(readTlsFiles(settings));
    receiveSockets(handoff.ports[0], (open, label) => lobby.accept(open, label));
    onTestFinished(() => handoff.close());
    const acceptor = new Acceptor(new Int32Array(new SharedArrayBuffer(4)), settings);
    acceptor.start((thread, socket, label) => handoff.send(thread, socket, label));
    await door.serve(acceptor);
  }
  return { door, ...door.ports, address: settings.clusterListen, warnings, lead };
}

async function openPair() {
  const [leader, follower] = [await openNode(), await openNode()];
  await leader.lead();
  follower.door.passTo(leader.address);
  return { leader, follower };
}

function dial(port: number, localAddress = host) {
  const socket = connect({ host, port, localAddress }).on('error', ignore);
  onTestFinished(() => void socket.destroy());
  return socket;
}

/** What the server knows of this client. */
async function greeting(socket: Socket) {
  let line = '';
  while (!line.endsWith('\n')) {
    const byte = socket.read(1);
    if (byte === null) await once(socket, 'readable');
    else line += byte;
  }
  return JSON.parse(line);
}

const closed = (socket: Socket) => new Promise((resolve) => socket.resume().once('close', resolve));

test("the leader learns a follower's client's own address, or the one that a trusted proxy gave", async () => {
  const { leader, follower } = await openPair();
  const plain = dial(follower.amqpPort, '127.0.0.9');
  expect(await greeting(plain)).toMatchObject({
    address: '127.0.0.9',
    port: plain.localPort,
    localPort: follower.amqpPort,
  });
  for (const node of [follower, leader]) {
    const proxy = dial(node.amqpPort, PROXY_ADDRESS);
    proxy.write(v2('203.0.113.7'));
    expect(await greeting(proxy)).toMatchObject({ address: '203.0.113.7', port: 4321 });
  }
  const pretender = dial(follower.amqpPort, '127.0.0.9');
  pretender.write(v2('127.0.0.1'));
  expect(await greeting(pretender)).toMatchObject({ address: '127.0.0.9' });
});

test("TLS and the client's certificate reach the leader untouched", async () => {
  const { follower } = await openPair();
  const socket = connectTls({ socket: dial(follower.amqpTlsPort), host, ...authority.issue('orders') });
  expect((await greeting(socket.on('error', ignore))).tls.certificate.name).toBe('orders');
});

test('a client that does not read is held back, and later gets every byte, also after it has hung up its side', async () => {
  const { follower } = await openPair();
  const socket = dial(follower.amqpPort);
  const block = randomBytes(2 ** 20);
  let sentCount = 0;
  for (const _ of range(96)) socket.write(block, () => sentCount++);
  socket.end();
  await greeting(socket);
  // Other clients make their round trips meanwhile, so the relay has had its turns.
  for (const _ of range(100)) await greeting(dial(follower.amqpPort));
  expect(sentCount).toBeLessThan(96);
  expect(Buffer.concat(await socket.toArray()).equals(Buffer.concat(range(96).map(() => block)))).toBe(true);
});

test('clients wait while there is no leader or it is still starting, and lose nothing that they have sent', async () => {
  const [leader, follower] = [await openNode(), await openNode()];
  const clients = range(200).map((index) => dial((index % 4 === 0 ? leader : follower).amqpPort));
  await Promise.all(clients.map((client) => new Promise((resolve) => client.end('early', resolve))));
  follower.door.passTo(leader.address);
  await once(dial(leader.address.port), 'error');
  await leader.lead();
  for (const client of clients) expect((await client.toArray()).join('')).toMatch(/}\nearly$/);
});

test('a change of leader cuts the connections to the old one, and naming the same one does not', async () => {
  const { leader, follower } = await openPair();
  const client = dial(follower.amqpPort);
  await greeting(client);
  follower.door.passTo({ ...leader.address });
  client.write('still here');
  expect(String((await once(client, 'data'))[0])).toBe('still here');
  leader.door.hold();
  const replica = createServer().listen(leader.address);
  await once(replica, 'listening');
  replica.close();
  await follower.lead();
  await closed(client);
  leader.door.passTo(follower.address);
  expect(await greeting(dial(leader.amqpPort))).toMatchObject({ proxy: host });
});

test('without the secret nothing gets through the cluster address', async () => {
  const { leader } = await openPair();
  expect(await answerTo(leader.address.port, 'PROXY TCP4 127.0.0.1 127.0.0.1 1 2\r\nAMQP')).toBe('');
  const outsider = await openNode({ clusterSecret: 'another' });
  outsider.door.passTo(leader.address);
  const client = dial(outsider.amqpPort).resume();
  await expect.poll(() => leader.warnings).toContainEqual({ peer: host, reason: 'the cluster secrets differ' });
  expect(client.bytesRead).toBe(0);
});

test("a follower sends a client's bytes to no leader that cannot prove itself", async () => {
  const heard: Buffer[] = [];
  let hangUps = 0;
  const impostor = createServer((socket) => {
    socket
      .on('data', (chunk) => heard.push(chunk))
      .on('error', ignore)
      .on('close', () => hangUps++);
    socket.write(randomBytes(48));
  }).listen(0, host);
  onTestFinished(() => void impostor.close());
  await once(impostor, 'listening');
  const { door, amqpPort } = await openNode();
  door.passTo({ host, port: impostor.address().port });
  dial(amqpPort).write('password');
  await expect.poll(() => hangUps).toBeGreaterThan(0);
  expect(Buffer.concat(heard).includes('password')).toBe(false);
});

test('without a leader HTTP is told why, and metrics are still served', async () => {
  const { httpPort, metricsPort } = await openNode();
  const response = await fetch(`http://${host}:${httpPort}/api/overview`);
  expect([response.status, (await response.json()).reason]).toEqual([503, 'the cluster has no leader; etcd is away']);
  const metrics = await (await fetch(`http://${host}:${metricsPort}/metrics`)).text();
  expect(metrics.split('\n')).toEqual(
    expect.arrayContaining(['leveret_cluster_has_leader 0', 'leveret_cluster_epoch 7']),
  );
});

test('those notices use TLS where the port does', async () => {
  const { httpPort } = await openNode({ httpTls: true });
  const socket = connectTls({ host, port: httpPort, ca: authority.ca });
  socket.write('GET / HTTP/1.1\r\nHost: here\r\n\r\n');
  expect((await socket.toArray()).join('')).toMatch(/^HTTP\/1.1 503 /);
});

test('no more clients wait than there are descriptors for', async () => {
  const { amqpPort, warnings } = await openNode({ maxConnections: 2 });
  const clients = range(40).map(() => dial(amqpPort).resume());
  await expect.poll(() => clients.filter(({ destroyed }) => destroyed).length).toBe(7);
  expect(warnings).toHaveLength(1);
});
