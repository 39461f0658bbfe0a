// Shows that the tables which test/access holds Leveret to are RabbitMQ's own behaviour.
import { afterAll, expect, test } from 'vitest';
import { adminOf, createVhost } from '../access/fixture.ts';
import { CASES, furnish, refusalOf } from '../access/permission-cases.ts';
import { KINDS, ROWS, setScene, surprisesFor } from '../access/route-table.ts';
import { startRabbitMq } from '../support/rabbitmq.ts';

const LEVERETS_OWN = /session|unacked|delayed|redrive|messages|workers|network|cluster$|pubsub/;
/** RabbitMQ opens these to more users. */
const STRICTER_HERE =
  /version|is-in-service|below-node-connection-limit|ready-to-serve-clients|GET \/user-limits\/|PUT \/global-parameters/;
const SHARED_ROWS = ROWS.filter(({ route }) => !LEVERETS_OWN.test(route) && !STRICTER_HERE.test(route));

const rabbitmq = await startRabbitMq({ plugins: ['management'] });
afterAll(() => rabbitmq.dispose());
const admin = adminOf(rabbitmq);
const { vhost } = await createVhost(admin);
await furnish(admin, vhost);

test.for(CASES)('in RabbitMQ too, $name', async (item) => {
  expect((await refusalOf(admin, vhost, item))?.slice(0, item.refusal?.length)).toBe(item.refusal);
});

test.for(Object.keys(KINDS))(
  'in RabbitMQ too, a(n) %s gets through to the routes that the table says',
  async (kind) => {
    const scene = await setScene(admin);
    await expect.poll(() => admin.get(['channels', `${scene.connection} (1)`])).toBeDefined();
    expect(await surprisesFor(scene, kind, SHARED_ROWS)).toEqual([]);
  },
);
