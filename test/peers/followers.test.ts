// Clients of a node that does not lead. Those from elsewhere come through a trusted proxy, as tests listen on loopback.
import amqp from 'amqplib';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { apiOf, send as request } from '../http/fixture.ts';
import { makeAuthority } from '../support/certificates.ts';
import { collect, connect, declareQueue, openChannel, send, textsOf } from '../support/client.ts';
import { startEtcd } from '../support/etcd.ts';
import { scrape } from '../support/metrics.ts';
import { connectRedis } from '../support/redis.ts';
import { amqpAt, behindProxy, LISTENERS, nextLog, overWebSocket, v2 } from '../transport/fixture.ts';
import { ownCluster } from './cluster/fixture.ts';

const etcd = await startEtcd();
const authority = makeAuthority();
const { ca } = authority;
const names = ['node-a', 'node-b'];
const config = `${LISTENERS}${authority.issue('node').toml}client_certificates = "optional"\n`;
afterAll(async () => {
  await etcd.dispose();
  authority.dispose();
});

test("every port of a follower leads to the leader, which knows the client's own address", async () => {
  const { leader, followers } = await ownCluster(etcd, { names, config });
  const [follower] = followers;
  const channel = await openChannel(leader);
  const queue = await declareQueue(channel);
  const external = { ...authority.issue('guest'), credentials: amqp.credentials.external() };
  const connections = [
    await connect(follower, {}, { localAddress: '127.0.0.9' }),
    await connect(amqpAt(follower.amqpTlsPort, 'amqps'), {}, external),
    await connect(amqpAt(await overWebSocket(`ws://127.0.0.1:${follower.websocketPort}`))),
  ];
  for (const [index, connection] of connections.entries()) await send(await openChannel(connection), queue, [index]);
  expect(textsOf(await (await collect(channel, queue)).until(3))).toEqual(['0', '1', '2']);
  const redis = await connectRedis(follower.redisPort, { localAddress: '127.0.0.10' });
  onTestFinished(() => redis.close());
  expect(await redis.call('CLIENT', 'INFO')).toContain(' addr=127.0.0.10:');
  expect(await apiOf(follower).get('connections')).toContainEqual(
    expect.objectContaining({ peer_host: '127.0.0.9', port: follower.port }),
  );
  expect(await scrape(follower)).toMatchObject({ leveret_cluster_is_leader: 0, leveret_cluster_has_leader: 1 });
  expect(await scrape(leader)).toHaveProperty('leveret_connections');

  const logged = nextLog(leader);
  await expect(connect(amqpAt(await behindProxy(follower.port, v2('203.0.113.7'))))).rejects.toThrow(/ACCESS.REFUSED/);
  await logged({ msg: 'login refused', address: '203.0.113.7' });
});

test("HTTPS goes through a follower, with the client's own address", async () => {
  const cluster = await ownCluster(etcd, { names: [], config: `${config}for_http = true` });
  const nodes = await Promise.all(names.map((name) => cluster.add(name)));
  for (const [index, node] of nodes.entries()) {
    const localAddress = `127.0.0.${10 + index}`;
    const whoami = (auth: string) =>
      request(`https://127.0.0.1:${node.httpPort}`, '/api/whoami', { auth, ca, localAddress });
    await expect.poll(async () => (await whoami('guest:guest')).body.name, { timeout: 40_000 }).toBe('guest');
    expect((await whoami('guest:wrong')).status).toBe(401);
    await expect.poll(() => JSON.stringify(nodes.map(({ logs }) => logs))).toContain(localAddress);
  }
});
