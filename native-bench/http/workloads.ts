/** What is asked of each broker's HTTP API. Every call is one that RabbitMQ, LavinMQ and Leveret all have. */

export interface Target {
  readonly name: string;
  /** With the user and the password. */
  readonly url: URL;
}

export interface Workload {
  readonly name: string;
  readonly connections: number;
  readonly method: 'GET' | 'POST';
  /** After `/api/`. */
  path(vhost: string): string;
  readonly body?: string;
  prepare(target: Target, vhost: string): Promise<void>;
  /** Called ten times a second during a run. */
  stir?(target: Target, vhost: string): Promise<unknown>;
  /** Whether this is a right and whole answer. */
  accepts(body: string): boolean;
}

const QUEUE_COUNT = 1000;
const PAYLOAD_BYTES = 256;
const DECLARES_AT_ONCE = 50;

export function headersOf({ url }: Target): Record<string, string> {
  const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
  return { authorization: `Basic ${login}`, 'content-type': 'application/json' };
}

export async function request(target: Target, method: string, path: string, body?: object): Promise<string> {
  const options = { method, headers: headersOf(target), body: body && JSON.stringify(body) };
  const response = await fetch(`${target.url.origin}/api/${path}`, options);
  const text = await response.text();
  if (!response.ok) throw new Error(`${target.name} answered ${method} ${path} with ${response.status}: ${text}`);
  return text;
}

const letter = (queue: string, properties: object) => ({
  routing_key: queue,
  properties,
  payload: 'x'.repeat(PAYLOAD_BYTES),
  payload_encoding: 'string',
});

/** The queue drops its oldest messages, so no backlog builds up. */
const publishing = (name: string, deliveryMode: number): Workload => ({
  name,
  connections: 64,
  method: 'POST',
  path: (vhost) => `exchanges/${vhost}/amq.default/publish`,
  body: JSON.stringify(letter('sink', { delivery_mode: deliveryMode })),
  async prepare(target, vhost) {
    await request(target, 'PUT', `queues/${vhost}/sink`, { durable: true, arguments: { 'x-max-length': 10_000 } });
  },
  accepts: (body) => /^\{"routed": ?true\}$/.test(body),
});

/** Each queue has had a message, since some brokers say less of one that has had none. */
const listing: Workload = {
  name: 'list',
  connections: 4,
  method: 'GET',
  path: (vhost) => `queues/${vhost}`,
  async prepare(target, vhost) {
    const fill = async (queue: string): Promise<void> => {
      await request(target, 'PUT', `queues/${vhost}/${queue}`, { durable: true });
      await request(target, 'POST', `exchanges/${vhost}/amq.default/publish`, letter(queue, {}));
    };
    for (let first = 0; first < QUEUE_COUNT; first += DECLARES_AT_ONCE)
      await Promise.all(Array.from({ length: DECLARES_AT_ONCE }, (_, at) => fill(`orders.${first + at}`)));
    const { length } = JSON.parse(await request(target, 'GET', this.path(vhost)));
    if (length !== QUEUE_COUNT) throw new Error(`${target.name} lists ${length} of ${QUEUE_COUNT} queues`);
  },
  // Parsing every answer would measure the load generator.
  accepts: (body) => body.length > QUEUE_COUNT * 100 && body.endsWith(']'),
};

/** Every queue's figures change between two listings. */
const busyListing: Workload = {
  ...listing,
  name: 'list-busy',
  async prepare(target, vhost) {
    const names = Array.from({ length: QUEUE_COUNT }, (_, at) => `orders.${at}`);
    const binding = { source: 'amq.fanout', destination_type: 'queue', routing_key: '', arguments: {} };
    await request(target, 'POST', `definitions/${vhost}`, {
      queues: names.map((name) => ({ name, durable: true, auto_delete: false, arguments: {} })),
      bindings: names.map((destination) => ({ ...binding, destination })),
    });
  },
  stir: (target, vhost) => request(target, 'POST', `exchanges/${vhost}/amq.fanout/publish`, letter('', {})),
};

export const WORKLOADS: readonly Workload[] = [
  publishing('publish', 1),
  publishing('publish-persistent', 2),
  listing,
  busyListing,
];
