/** What the main thread and the HTTP thread share, and what the first may ask of the second. */
import type { MessagePort } from 'node:worker_threads';
import type { Ports, Settings } from '../config/settings.ts';
import type { HttpPorts, ListenFailure } from '../http/server/listeners.ts';
import type { TlsOptions } from '../transport/tls-files.ts';
import type { SharedMemory, Update } from './wiring.ts';

export interface HttpSetup {
  readonly settings: Settings;
  readonly tls: TlsOptions | undefined;
  /** Defined in a cluster, where the door owns the ports and hands their sockets over. */
  readonly socketPort: MessagePort | undefined;
  readonly feedPort: MessagePort;
  /** Indexed by worker. */
  readonly workerPorts: MessagePort[];
  /** Becomes 1 once the thread has no sockets. */
  readonly closed: Int32Array;
}

/** What exists only once the workers run. */
export interface HttpStart extends SharedMemory {
  readonly ports: Ports;
  readonly feed: SharedArrayBuffer;
}

export interface HttpApi {
  listen(): Promise<HttpPorts | ListenFailure>;
  start(start: HttpStart): void;
  reload(update: Update): void;
  /** Refuses new requests, and gives those under way a moment to finish. */
  drain(): Promise<void>;
  close(): void;
}
