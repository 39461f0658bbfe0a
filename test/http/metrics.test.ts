import { once } from 'node:events';
import net from 'node:net';
import { afterAll, expect, test } from 'vitest';
import { deadLettersTo, fetchOne, queueWith, untilCount } from '../features/setup.ts';
import { startBroker } from '../support/broker.ts';
import { collect, connect, declareQueue, openChannel, range, send } from '../support/client.ts';
import { scrape } from '../support/metrics.ts';

const broker = await startBroker();
afterAll(() => broker.dispose());
const request = (path, options) => fetch(`http://127.0.0.1:${broker.metricsPort}${path}`, options);

test('a scrape gives the connections of all workers, the alarms and resident memory', async () => {
  const [first] = [await connect(broker), await connect(broker), await connect(broker)];
  const metrics = await scrape(broker);
  expect(metrics).toMatchObject({
    leveret_connections: 3,
    leveret_subscribers_cut_off_total: 0,
    'leveret_alarm{resource="memory"}': 0,
    'leveret_alarm{resource="disk"}': 0,
  });
  expect(metrics.process_resident_memory_bytes).toBeGreaterThan(10_000_000);
  await first.close();
  await expect.poll(() => scrape(broker)).toMatchObject({ leveret_connections: 2 });
});

/** Every name in the queries of the Grafana dashboard RabbitMQ-Overview. */
const OVERVIEW = `build_info identity_info erlang_uptime_seconds resident_memory_limit_bytes process_resident_memory_bytes
  disk_space_available_bytes disk_space_available_limit_bytes process_max_fds process_open_fds queue_messages_ready
  queue_messages_unacked queues queues_declared_total queues_created_total queues_deleted_total channels
  channels_opened_total channels_closed_total connections connections_opened_total connections_closed_total
  message_size_bytes_sum message_size_bytes_count message_size_bytes_bucket global_publishers global_consumers
  global_messages_received_total global_messages_received_confirm_total global_messages_confirmed_total
  global_messages_routed_total global_messages_unroutable_dropped_total global_messages_unroutable_returned_total
  global_messages_delivered_total global_messages_delivered_consume_auto_ack_total global_messages_redelivered_total
  global_messages_delivered_consume_manual_ack_total global_messages_delivered_get_auto_ack_total
  global_messages_delivered_get_manual_ack_total global_messages_get_empty_total global_messages_acknowledged_total`;

/** Under their bare names, without `rabbitmq_`. Of several series the last is kept. */
async function figures() {
  const series = Object.entries(await scrape(broker));
  return Object.fromEntries(series.map(([name, value]) => [name.replace(/^rabbitmq_|\{.*/g, ''), value]));
}

test("every series of RabbitMQ's stock dashboard is there, with the labels that it joins on", async () => {
  expect(Object.keys(await figures())).toEqual(expect.arrayContaining(OVERVIEW.split(/\s+/)));
  expect(await (await request('/metrics')).text()).toMatch(
    /^rabbitmq_identity_info\{rabbitmq_node=".+",rabbitmq_cluster=".+",rabbitmq_endpoint="aggregated"\} 1$/m,
  );
});

test('the totals count what clients did, and keep it when their queues and channels have gone', async () => {
  const connection = await connect(broker);
  const [channel, plain] = [await openChannel(connection), await connection.createChannel()];
  const dead = await declareQueue(channel);
  const queue = await queueWith(channel, deadLettersTo(dead));
  await send(
    channel,
    queue,
    range(5).map(() => Buffer.alloc(500)),
    { persistent: true },
  );
  await send(channel, 'nowhere', [Buffer.alloc(200_000)], { mandatory: true });
  plain.sendToQueue('nowhere', Buffer.alloc(0));
  channel.reject(await fetchOne(channel, queue), false);
  await untilCount(channel, dead, 1);
  await channel.prefetch(2);
  channel.ack((await (await collect(channel, queue, { noAck: false })).until(2))[0]);
  const counts = {
    global_messages_received_total: 7,
    global_messages_received_confirm_total: 6,
    global_messages_confirmed_total: 6,
    global_messages_routed_total: 6,
    global_messages_unroutable_dropped_total: 1,
    global_messages_unroutable_returned_total: 1,
    global_messages_delivered_total: 4,
    global_messages_acknowledged_total: 1,
    global_messages_dead_lettered_rejected_total: 1,
    message_size_bytes_count: 7,
    message_size_bytes_sum: 202_500,
    queues_declared_total: 2,
    queues_created_total: 2,
    channels_opened_total: 2,
  };
  const levels = { queue_messages_ready: 2, queue_messages_unacked: 2, global_consumers: 1, global_publishers: 2 };
  await expect.poll(figures).toMatchObject({ ...counts, ...levels, channels: 2, queues: 2 });
  for (const name of [queue, dead]) await plain.deleteQueue(name);
  await connection.close();
  const none = Object.fromEntries(Object.keys(levels).map((name) => [name, 0]));
  await expect
    .poll(figures)
    .toMatchObject({ ...counts, ...none, connections: 0, channels: 0, queues_deleted_total: 2 });
  for (const name of ['connection_incoming_bytes_total', 'connection_outgoing_bytes_total'])
    await expect.poll(async () => (await figures())[name]).toBeGreaterThan(200_000);
  for (const name of ['io_sync_ops_total', 'io_sync_time_seconds_total', 'leveret_worker_busy_seconds_total'])
    await expect.poll(async () => (await figures())[name]).toBeGreaterThan(0);
  expect(await scrape(broker)).toMatchObject({
    'rabbitmq_message_size_bytes_bucket{protocol="amqp091",le="100.0"}': 1,
    'rabbitmq_message_size_bytes_bucket{protocol="amqp091",le="100000.0"}': 6,
    'rabbitmq_message_size_bytes_bucket{protocol="amqp091",le="1e+06"}': 7,
  });
});

test("each queue has its own series on request, in which its name is only a label's text", async () => {
  const channel = await openChannel(broker);
  const { queue } = await channel.assertQueue('a"} 9 \\ é');
  await send(channel, queue, range(3));
  const series = '{vhost="/",queue="a\\"} 9 \\\\ é"} 3\n';
  const text = async (path) => (await request(path)).text();
  expect(await text('/metrics')).not.toContain('queue="');
  expect(await text('/metrics/per-object')).toContain(`\nrabbitmq_queue_messages_published_total${series}`);
  const detailed = await text('/metrics/detailed?family=queue_coarse_metrics&vhost=%2F');
  expect(detailed).toContain(`\nrabbitmq_detailed_queue_messages_ready${series}`);
  expect(detailed).not.toContain('consumers');
  expect(await text('/metrics/detailed?family=queue_coarse_metrics&vhost=other')).not.toContain('queue="');
});

test('a family of many queues is streamed, is introduced once, and has them all', async () => {
  const connection = await connect(broker);
  const channels = await Promise.all(range(50).map(() => connection.createChannel()));
  await Promise.all(
    range(1100).map((number) => channels[number % 50].assertQueue(`many-${number}`, { exclusive: true })),
  );
  const response = await request('/metrics/detailed?family=queue_consumer_count');
  expect(response.headers.get('transfer-encoding')).toBe('chunked');
  const text = await response.text();
  expect(text.match(/^# TYPE rabbitmq_detailed_queue_consumers gauge$/gm)).toHaveLength(1);
  expect(new Set(text.match(/^rabbitmq_detailed_queue_consumers\{.*"many-\d+"\} 0$/gm)).size).toBe(1100);
});

test('only GET /metrics is served', async () => {
  expect((await request('/metrics?x=1')).headers.get('content-type')).toMatch(/^text\/plain; version=0\.0\.4/);
  expect((await request('/')).status).toBe(404);
  expect((await request('/metrics', { method: 'POST' })).status).toBe(405);
});

test('a taken metrics port is an error that names its flag', async () => {
  await expect(startBroker({ args: ['--metrics-port', `${broker.metricsPort}`] })).rejects.toThrow(
    /the port is taken.*--metrics-port/,
  );
});

test('a scraper in mid-request does not keep the broker from stopping', async () => {
  const socket = net.connect(broker.metricsPort, '127.0.0.1').on('error', () => {});
  await once(socket, 'connect');
  socket.write('GET /metr');
  expect(await broker.stop()).toBe(0);
  socket.destroy();
});
