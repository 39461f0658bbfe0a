import type { MessagePort } from 'node:worker_threads';
import { createAgent } from '../http/agent/agent.ts';
import type { Engine } from './engine.ts';
import { Rpc } from './rpc.ts';

/** Has a running worker answer the HTTP thread. */
export function serveHttpThread(port: MessagePort, engine: Engine): void {
  new Rpc(port, { ...engine.insight, ...createAgent(engine.front.amqp.worker), networkStatus: async () => undefined });
}
