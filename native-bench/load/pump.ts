import { startMetronome } from './metronome.ts';
import type { Traffic } from './traffic.ts';

/** Keeps every sequence and delivery tag a positive 32-bit integer. */
const MAX_MESSAGES = 2 ** 31 - 2 ** 16;

export interface Sender {
  /** Sends up to `limit` messages, and gives how many. */
  publish(limit: number): number;
}

/** Decides when and how much to publish: once in a turn of the event loop, after that turn's reads. */
export class Pump {
  readonly publishers: Sender[] = [];
  private readonly traffic: Traffic;
  private readonly total: number;
  private running = false;
  private scheduled = false;
  /** How many messages the rate, if there is one, has called for. */
  private due = 0;
  private stopMetronome: (() => void) | undefined;
  private nextPublisher = 0;

  constructor(traffic: Traffic) {
    this.traffic = traffic;
    this.total = traffic.workload.backlog || MAX_MESSAGES;
  }

  get exhausted(): boolean {
    return this.traffic.published === this.total;
  }

  start(): void {
    const { rate } = this.traffic.workload;
    this.running = true;
    if (rate > 0) this.stopMetronome = startMetronome(rate, this.allow);
    else this.allow(this.total);
  }

  stop(): void {
    this.running = false;
    this.stopMetronome?.();
  }

  readonly wake = (): void => {
    if (this.scheduled || this.room <= 0) return;
    this.scheduled = true;
    setImmediate(this.turn);
  };

  /** How many messages the rate and the window allow now. */
  private get room(): number {
    if (!this.running) return 0;
    const { published, delivered, copies, workload } = this.traffic;
    const ahead = published - Math.floor(delivered / copies);
    return Math.min(this.due - published, workload.backlog > 0 ? this.total : workload.window - ahead);
  }

  private readonly turn = (): void => {
    this.scheduled = false;
    this.share();
  };

  private readonly allow = (dueSoFar: number): void => {
    this.due = Math.min(dueSoFar, this.total);
    this.share();
  };

  private share(): void {
    const { publishers, room } = this;
    let left = room;
    for (let waiting = publishers.length; waiting > 0 && left > 0; waiting--) {
      left -= publishers[this.nextPublisher].publish(Math.ceil(left / waiting));
      this.nextPublisher = (this.nextPublisher + 1) % publishers.length;
    }
    if (left < room) this.wake();
  }
}
