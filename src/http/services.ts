/** What the HTTP thread has, and what it may ask of the other threads. */
import type { Verify } from '../auth/logins.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { PasswordHash } from '../catalog/definitions.ts';
import type { Edit } from '../catalog/editor.ts';
import type { ClusterStatus } from '../cluster/status.ts';
import type { Ports, Settings } from '../config/settings.ts';
import type { Insight } from '../insight/insight.ts';
import type { InsightCalls } from '../insight/reports.ts';
import type { NetworkStatus, Released } from '../network/status.ts';
import type { Board } from '../pubsub/board.ts';
import type { TopicReport } from '../pubsub/topic-reports.ts';
import type { Log } from '../transport/context.ts';
import type { AgentCalls } from './agent/agent.ts';
import type { Dispatcher } from './agent/dispatcher.ts';
import type { Callers } from './callers.ts';

export interface MainCalls {
  edit(edit: Edit): Promise<boolean>;
  verify: Verify;
  hashPassword(text: string, algorithm?: string): Promise<PasswordHash>;
  /** Empty when the broker is healthy. */
  problems(): string[];
  /** Undefined outside a cluster. */
  clusterStatus(): Promise<ClusterStatus | undefined>;
  log: Log;
}

export interface WorkerCalls extends InsightCalls, AgentCalls {
  topics(): TopicReport[];
  /** These two are for the last worker, which has the links. They give undefined if there is no network. */
  networkStatus(): Promise<NetworkStatus | undefined>;
  releaseBroker(name: string): Promise<Released | undefined>;
}

export interface Line<Calls extends { [N in keyof Calls]: (...args: never[]) => unknown }> {
  call<N extends keyof Calls>(name: N, ...args: Parameters<Calls[N]>): Promise<Awaited<ReturnType<Calls[N]>>>;
}

export interface Services {
  readonly settings: Settings;
  readonly ports: Ports;
  /** The library that serves the HTTP port. */
  readonly serverName: string;
  readonly startedAtMs: number;
  /** This thread's replica. It is brought up to date before each request, and by `edit`. */
  readonly catalog: Catalog;
  readonly insight: Insight;
  readonly board: Board;
  /** How many connections each worker has. */
  readonly loads: Int32Array;
  readonly callers: Callers;
  readonly dispatcher: Dispatcher;
  readonly main: Line<MainCalls>;
  readonly workers: readonly Line<WorkerCalls>[];
  readonly log: Log;
  catchUp(): void;
  /** Resolves, to whether anything changed, once every thread's catalog shows the result. It checks no rights. */
  edit(edit: Edit): Promise<boolean>;
  /** The resources whose shortage blocks publishers. */
  alarms(): string[];
  diskFreeBytes(): number;
  /** When the TLS certificate stops being valid, if there is one. */
  certificateExpiry(): Date | undefined;
  networkStatus(): Promise<NetworkStatus | undefined>;
}
