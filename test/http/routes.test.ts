// The same tests on both back ends, with one broker for each.
import { describe } from 'vitest';
import { BACKENDS, startOn } from './fixture.ts';
import { accountTests } from './routes/accounts.ts';
import { clientTests } from './routes/clients.ts';
import { guardTests } from './routes/guards.ts';
import { listingTests } from './routes/listings.ts';
import { messageTests } from './routes/messages.ts';
import { protocolTests } from './routes/protocol.ts';
import { topologyTests } from './routes/topology.ts';

const config = `
node_name = "burrow"
redis_port = 0
[amqp]
max_message = "512KiB"
[http]
max_body = "1MiB"
allowed_origins = ["https://friend.example"]
`;

describe.each(BACKENDS)('on %s', async (backend) => {
  const site = { backend, ...(await startOn(backend, { config })) };
  describe('HTTP itself', () => protocolTests(site));
  describe('pages from other origins', () => guardTests(site));
  describe('queues, exchanges and bindings', () => topologyTests(site));
  describe('messages', () => messageTests(site));
  describe('users, vhosts and policies', () => accountTests(site));
  describe('clients and health', () => clientTests(site));
  describe('listings', () => listingTests(site));
});
