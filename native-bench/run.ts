import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from './errors.ts';
import { AmqpClients } from './load/amqp-clients.ts';
import { AmqplibClients } from './load/amqplib-clients.ts';
import { ChurnClients } from './load/churn-clients.ts';
import type { Clients } from './load/clients.ts';
import { LinkedTopology } from './load/linked-topology.ts';
import { RedisClients } from './load/redis-clients.ts';
import { Routes } from './load/routes.ts';
import { Topology } from './load/topology.ts';
import { Traffic } from './load/traffic.ts';
import { type Figures, Meter } from './meter.ts';
import { listeningPid } from './process-usage.ts';
import type { Endpoint } from './wire/endpoint.ts';
import type { Workload } from './workload.ts';

const POLL_MS = 4;
const STATUS_MS = 250;

export interface Timing {
  readonly warmupMs: number;
  readonly measureMs: number;
  /** How long a broker may go without answering, delivering or confirming. */
  readonly timeoutMs: number;
}

export interface RunListener {
  onStatus(phase: string, perSecond?: number): void;
  /** The run's queues could not be deleted. */
  onLeftBehind(problem: string): void;
}

function clientsFor({ protocol, client, churn }: Workload) {
  if (protocol === 'redis') return RedisClients;
  if (client === 'amqplib') return AmqplibClients;
  return churn === 'none' ? AmqpClients : ChurnClients;
}

/** One workload on one broker, once. */
export class Run {
  private readonly timing: Timing;
  private readonly listener: RunListener;
  private readonly traffic: Traffic;
  /** Redis has nothing to declare. */
  private readonly topology: Topology | LinkedTopology | undefined;
  private readonly clients: Clients;
  private readonly brokerPids: (number | undefined)[];
  private meter: Meter | undefined;
  private readyAtMs = 0;
  private isCutShort = false;

  /** With `upstream`, publishers connect there, and all that they send crosses a link to `endpoint`. */
  constructor(workload: Workload, endpoint: Endpoint, timing: Timing, listener: RunListener, upstream?: Endpoint) {
    const routes = new Routes(workload);
    this.timing = timing;
    this.listener = listener;
    this.traffic = new Traffic(workload, routes);
    const isAmqp = workload.protocol === 'amqp';
    const here = new Topology(workload, routes, endpoint, timing.timeoutMs);
    const linked = upstream && new LinkedTopology(workload, routes, upstream, endpoint, timing.timeoutMs);
    this.topology = isAmqp ? (linked ?? here) : undefined;
    this.clients = new (clientsFor(workload))(this.traffic, endpoint, timing.timeoutMs, upstream);
    this.brokerPids = (upstream ? [upstream, endpoint] : [endpoint]).map(listeningPid);
  }

  /** Gives figures for each of the workload's rows, but only if every message arrived as it should. */
  async perform(signal: AbortSignal): Promise<Figures[]> {
    const abort = (): void => this.clients.onFailure(signal.reason);
    signal.addEventListener('abort', abort);
    try {
      this.listener.onStatus('setting up');
      const startMs = performance.now();
      await this.topology?.declare(signal);
      await this.clients.connect();
      this.readyAtMs = performance.now();
      const figures = await (this.traffic.workload.backlog > 0 ? this.fillAndDrain() : this.flow());
      this.listener.onStatus('cleaning up');
      const doneAtMs = performance.now();
      await this.clients.close();
      const leftOver = (await this.topology?.remove()) ?? 0;
      if (leftOver > 0) throw new Error(`the queues still held ${leftOver} messages after all had been consumed`);
      const [setupSeconds, cleanupSeconds] = [(this.readyAtMs - startMs) / 1000, (performance.now() - doneAtMs) / 1000];
      return figures.map((row) => ({ ...row, setupSeconds, cleanupSeconds }));
    } catch (error) {
      await this.abandon();
      throw error;
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  /** Ends the time measured now. */
  finishEarly(): void {
    this.isCutShort = true;
  }

  private async abandon(): Promise<void> {
    this.clients.destroy();
    this.listener.onStatus('cleaning up');
    await this.topology?.remove().catch((error) => {
      const names = `${this.traffic.routes.prefix}*`;
      this.listener.onLeftBehind(`could not delete the queues and exchange named ${names}: ${messageOf(error)}`);
    });
  }

  private async flow(): Promise<Figures[]> {
    const { traffic, clients, timing } = this;
    await clients.startConsumers();
    this.readyAtMs = performance.now();
    clients.pump.start();
    await this.until('warming up', (elapsedMs) => elapsedMs >= timing.warmupMs);

    traffic.latencyMicros.reset();
    this.meter = new Meter(this.brokerPids, () => traffic.delivered);
    const before = traffic.delivered;
    const isOver = (elapsedMs: number): boolean => elapsedMs >= timing.measureMs || this.isCutShort;
    await this.until(
      'measuring',
      (elapsedMs) => (isOver(elapsedMs) && traffic.delivered > before) || clients.pump.exhausted,
    );
    const figures = this.meter.finish(traffic.latencyMicros);

    clients.pump.stop();
    await this.until('awaiting the rest', () => traffic.undelivered === 0 && traffic.unconfirmed === 0);
    return [figures];
  }

  private async fillAndDrain(): Promise<Figures[]> {
    const { traffic, clients } = this;
    this.meter = new Meter(this.brokerPids, () => traffic.confirmed);
    clients.pump.start();
    await this.until('filling', () => clients.pump.exhausted && traffic.unconfirmed === 0);
    const fill = this.meter.finish();
    clients.pump.stop();

    this.meter = new Meter(this.brokerPids, () => traffic.delivered);
    await clients.startConsumers();
    await this.until('draining', () => traffic.undelivered === 0);
    return [fill, this.meter.finish()];
  }

  /** Throws as soon as a client fails or the broker stalls. */
  private async until(phase: string, done: (elapsedMs: number) => boolean): Promise<void> {
    const { traffic, clients } = this;
    const startMs = performance.now();
    let last = { atMs: startMs, delivered: traffic.delivered, confirmed: traffic.confirmed };
    let movedAtMs = startMs;
    for (;;) {
      if (clients.failure) throw clients.failure;
      const atMs = performance.now();
      if (done(atMs - startMs)) return;
      if (atMs - last.atMs >= STATUS_MS) {
        const moved = traffic.delivered - last.delivered || traffic.confirmed - last.confirmed;
        if (moved > 0) movedAtMs = atMs;
        else if (atMs - movedAtMs > this.timing.timeoutMs) throw this.stalled(phase);
        this.meter?.sampleMemory();
        this.listener.onStatus(phase, (moved * 1000) / (atMs - last.atMs));
        last = { atMs, delivered: traffic.delivered, confirmed: traffic.confirmed };
      }
      await sleep(POLL_MS);
    }
  }

  private stalled(phase: string): Error {
    const { undelivered, unconfirmed } = this.traffic;
    return new Error(
      `stalled or lost messages: nothing arrived for ${this.timing.timeoutMs / 1000} s while ${phase}, ` +
        `with ${undelivered} deliveries and ${unconfirmed} confirms still due`,
    );
  }
}
