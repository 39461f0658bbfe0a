import type { MessagePort } from 'node:worker_threads';
import { createAgent } from '../http/agent/agent.ts';
import type { WorkerCalls } from '../http/services.ts';
import { topicsOf } from '../resp/listing.ts';
import type { Engine } from './engine.ts';
import { Rpc } from './rpc.ts';

/** Has a running worker answer the HTTP thread. */
export function serveHttpThread(port: MessagePort, { insight, front, network }: Engine): void {
  const calls: WorkerCalls = {
    ...insight,
    ...createAgent(front.amqp.worker),
    topics: () => topicsOf(front.resp),
    networkStatus: async () => network?.status(),
    releaseBroker: async (name) => network?.release(name),
  };
  new Rpc(port, calls);
}
