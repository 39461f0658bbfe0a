import type { Socket } from 'node:net';
import type { Authority } from '../catalog/authority.ts';
import { planReload, type ReloadPlan } from '../config/reload.ts';
import type { Ports, Settings } from '../config/settings.ts';
import type { Board } from '../pubsub/board.ts';
import { readTlsFiles } from '../transport/tls-files.ts';
import type { Acceptor } from './acceptor.ts';
import type { Admin } from './admin.ts';
import type { Cleanups } from './cleanups.ts';
import type { FolderLock } from './folder-lock.ts';
import type { HttpThread } from './http-thread.ts';
import type { Logger } from './logger.ts';
import type { Monitor } from './monitor.ts';
import type { Workers } from './workers.ts';

interface BrokerParts {
  /** The main thread's copy, which a reload changes. */
  readonly settings: Settings;
  readonly log: Logger;
  readonly lock: FolderLock;
  readonly admin: Admin;
  readonly acceptor: Acceptor;
  readonly http: HttpThread;
  readonly workers: Workers;
  readonly authority: Authority;
  readonly monitor: Monitor;
  readonly board: Board;
  readonly cleanups: Cleanups;
}

/** A broker that has started. */
export class Broker {
  /** Resolves with the cause if the broker can go on no longer. The process must then end. */
  readonly failed: Promise<Error>;

  constructor(
    readonly ports: Ports,
    private readonly parts: BrokerParts,
  ) {
    this.failed = Promise.race([parts.workers.failed, parts.http.failed]);
    parts.lock.onCall = this.onCall;
  }

  /** Takes what can change while it runs. A StartupError means that nothing has changed. */
  async reload(next: Settings): Promise<ReloadPlan> {
    const { settings, board, log, workers, http } = this.parts;
    const plan = planReload(settings, next);
    const { changes } = plan;
    const update = { changes, tls: readTlsFiles({ ...settings, ...changes }) };
    Object.assign(settings, changes);
    board.configure(settings, changes);
    log.level = settings.logLevel;
    await Promise.all([workers.all('reload', update), http.reload(update)]);
    return plan;
  }

  /** Closes the clients, and resolves once everything is on disk. */
  stop(): Promise<void> {
    return Promise.race([this.windDown(), this.parts.monitor.stuck()]);
  }

  /** Ends it as a crash would, but leaves the process fit to start another. It may interrupt `stop`. */
  abort(): Promise<void> {
    this.turnAway();
    return this.parts.cleanups.run();
  }

  private readonly onCall = (caller: Socket): void => void this.parts.admin.serve(caller);

  private turnAway(): void {
    const { lock, admin, acceptor } = this.parts;
    if (lock.onCall === this.onCall) lock.onCall = undefined;
    admin.close();
    acceptor.close();
  }

  private async windDown(): Promise<void> {
    const { http, workers, authority, cleanups } = this.parts;
    this.turnAway();
    await http.drain();
    await workers.all('quiesce');
    await workers.all('disconnect');
    await workers.all('close');
    await authority.close();
    await cleanups.run();
  }
}
