import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import { KiB, MiB } from '../../src/config/units.ts';
import { copiesOf, type Workload } from '../workload.ts';
import { Bodies } from './bodies.ts';
import { Envelope } from './envelope.ts';
import type { Routes } from './routes.ts';

/** A prime, so that the sample does not fall into step with slots, sizes or batches. */
const SAMPLE_EVERY = 127;
/** Up to this many deliveries a second, there is time to sample them all. */
const LEISURELY_RATE = 100_000;
/** A publisher's cycle is its largest write. It should stay in the processor's cache. */
const CYCLE_BYTES = 256 * KiB;
const ALL_CYCLES_BYTES = 8 * MiB;
/** Roughly what the frames around a body take. */
const FRAMING_BYTES = 64;

/** What the publishers and consumers of one run share: what is sent, and how far it has got. */
export class Traffic {
  readonly workload: Workload;
  readonly routes: Routes;
  readonly bodies: Bodies;
  /** By publisher. */
  readonly envelopes: Envelope[];
  readonly sentBy: Int32Array;
  readonly copies: number;
  readonly sampleEvery: number;
  readonly latencyMicros: RecordableHistogram = createHistogram();
  published = 0;
  confirmed = 0;
  delivered = 0;

  constructor(workload: Workload, routes: Routes) {
    const { publishers, size, rate } = workload;
    this.workload = workload;
    this.routes = routes;
    this.envelopes = Array.from({ length: publishers }, (_, index) => new Envelope(workload, routes, index));
    this.sentBy = new Int32Array(publishers);
    this.copies = copiesOf(workload);
    this.sampleEvery = rate > 0 && rate * this.copies <= LEISURELY_RATE ? 1 : SAMPLE_EVERY;

    const bodyBytes = size.reduce((sum, each) => sum + each);
    const wireBytes = bodyBytes + size.length * (FRAMING_BYTES + this.envelopes[0].properties.length);
    const cycleBytes = Math.min(CYCLE_BYTES, ALL_CYCLES_BYTES / publishers);
    const rounds = workload.churn === 'none' ? Math.floor(cycleBytes / wireBytes) : 0;
    // A transaction is one write, so a cycle holds whole ones.
    const perWrite = workload.transaction || 1;
    this.bodies = new Bodies(size, publishers, Math.ceil(rounds / perWrite) * perWrite);
  }

  get undelivered(): number {
    return this.published * this.copies - this.delivered;
  }

  get unconfirmed(): number {
    const { confirms, transaction, protocol } = this.workload;
    return confirms > 0 || transaction > 0 || protocol === 'redis' ? this.published - this.confirmed : 0;
  }
}
