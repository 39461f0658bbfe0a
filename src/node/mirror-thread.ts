/** Joins a leader's workers to its main thread, for replication. */
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { Mandate } from '../cluster/mandate.ts';
import { Mirror, type MirrorApi } from '../cluster/mirror.ts';
import type { MirrorCalls } from '../cluster/session.ts';
import type { Disk } from '../storage/disk.ts';
import type { JobRunner } from '../storage/jobs.ts';
import { Rpc } from './rpc.ts';

interface LeaderApi {
  lost(session: string, reason: string): void;
}

export interface MirrorSetup {
  readonly port: MessagePort;
  readonly mandate: SharedArrayBuffer;
}

export interface WorkerMirror {
  readonly disk: Disk;
  shipping(run: JobRunner): JobRunner;
  /** False while another node may be leading. */
  mayServe(): boolean;
}

export function openMirror(setup: MirrorSetup, dataDir: string): WorkerMirror {
  const mirror = new Mirror(dataDir, (session, reason) => leader.tell('lost', session, reason));
  const leader: Rpc<LeaderApi> = new Rpc(setup.port, mirror);
  const mandate = new Mandate(setup.mandate);
  return { disk: mirror.disk, shipping: (run) => mirror.shipping(run), mayServe: () => mandate.leftMs > 0 };
}

/** The mirrors of all of a leader's threads, as its main thread sees them. */
export class Mirrors {
  readonly main: Mirror;
  readonly setups: MirrorSetup[] = [];
  readonly threads: MirrorCalls[];
  readonly mandate = new Mandate();
  private readonly ports: MessagePort[] = [];

  constructor(dataDir: string, workerCount: number, lost: LeaderApi['lost']) {
    const main = new Mirror(dataDir, lost);
    this.main = main;
    const callMain = async (name: keyof MirrorApi, ...args: unknown[]): Promise<unknown> =>
      Reflect.apply(main[name], main, args);
    this.threads = [{ call: callMain } as MirrorCalls];
    for (let index = 0; index < workerCount; index++) {
      const { port1, port2 } = new MessageChannel();
      this.ports.push(port1);
      this.setups.push({ port: port2, mandate: this.mandate.memory });
      this.threads.push(callsOver(port1, { lost }));
    }
  }

  close(): void {
    this.main.close();
    for (const port of this.ports) port.close();
  }
}

/** Once the worker has ended, every call resolves to undefined. */
function callsOver(port: MessagePort, api: LeaderApi): MirrorCalls {
  const rpc = new Rpc<MirrorApi>(port, api);
  const unanswered = new Set<(result: undefined) => void>();
  let isClosed = false;
  port.once('close', () => {
    isClosed = true;
    for (const resolve of unanswered) resolve(undefined);
  });
  const call = (name: keyof MirrorApi, ...args: Parameters<MirrorApi[keyof MirrorApi]>): Promise<unknown> =>
    new Promise((resolve) => {
      if (isClosed) return resolve(undefined);
      unanswered.add(resolve);
      void rpc
        .call(name, ...args)
        .then(resolve)
        .finally(() => unanswered.delete(resolve));
    });
  return { call } as MirrorCalls;
}
