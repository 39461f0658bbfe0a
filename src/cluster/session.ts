import { randomUUID } from 'node:crypto';
import type { Wire } from '../network/link/wire.ts';
import { type Credentials, dial } from './dial.ts';
import { partitionName, ROOT } from './files.ts';
import { type Frame, type FrameName, type Frames, sendFrame } from './frames.ts';
import type { MirrorApi } from './mirror.ts';
import type { Member } from './register.ts';
import type { Progress } from './replica-file.ts';

/** One of the leader's threads: first the main thread, then the workers. One that has ended answers undefined. */
export interface MirrorCalls {
  call<N extends keyof MirrorApi>(
    name: N,
    ...args: Parameters<MirrorApi[N]>
  ): Promise<Awaited<ReturnType<MirrorApi[N]>> | undefined>;
}

export interface SessionHost {
  readonly credentials: Credentials;
  readonly threads: readonly MirrorCalls[];
  readonly maxLagMs: number;
  /** Its stage has changed. */
  changed(session: Session, before: Stage, reason?: string): void;
}

export const STOPPED = 'the leader has stopped';

export type Stage = 'dialling' | 'connected' | 'copying' | 'caught-up' | 'lost';

/** A leader's attempt to bring one follower in step and keep it so. If any part fails, all of it is over. */
export class Session {
  readonly id = randomUUID();
  stage: Stage = 'dialling';
  /** True once every sync waits for it, and it has all those before. */
  isInStep = false;
  /** When it entered its stage. */
  sinceMs = performance.now();
  private wire: Wire | undefined;
  private readonly hangUp: (reason: string) => void;
  private answer: ((frame: Frame | undefined) => void) | undefined;

  constructor(
    readonly member: Member,
    private readonly host: SessionHost,
  ) {
    this.hangUp = dial(host.credentials, 'control', member.name, member.address, {
      opened: (wire) => {
        this.wire = wire;
        this.enter('connected');
      },
      frame: (frame) => this.answer?.(frame),
      closed: (reason) => {
        this.answer?.(undefined);
        if (this.stage !== 'dialling') for (const thread of host.threads) void thread.call('detach', member.name);
        this.isInStep = false;
        this.enter('lost', reason);
      },
    });
  }

  get isOpen(): boolean {
    return this.stage !== 'dialling' && !this.isLost;
  }

  get isLost(): boolean {
    return this.stage === 'lost';
  }

  /** The follower must be out of the in-sync set. */
  async copy(clusterId: string, epoch: number, partitionCount: number): Promise<void> {
    const { credentials, threads, maxLagMs } = this.host;
    const { name, address } = this.member;
    this.enter('copying');
    const answer = await this.ask('begin', { clusterId, epoch, session: this.id, partitionCount }, 10 * maxLagMs);
    if (answer?.name !== 'listing' || this.isLost) return;
    const partitions = Array.from({ length: partitionCount }, (_, number) => number);
    const attaching = threads.map((calls, thread) => {
      const own = partitions.filter((number) => number % (threads.length - 1) === thread - 1);
      const folders = thread === 0 ? [ROOT] : own.map(partitionName);
      const listing = answer.value.filter(([file]) => folders.some((folder) => file.startsWith(`${folder}/`)));
      return calls.call('attach', { credentials, name, address, session: this.id, thread, folders, listing, maxLagMs });
    });
    if (await this.onEveryThread(attaching)) this.enter('caught-up');
  }

  /** Every thread's syncs must wait for it already. */
  async fallInStep(): Promise<void> {
    this.isInStep = await this.onEveryThread(this.host.threads.map((calls) => calls.call('barrier', this.member.name)));
  }

  /** Resolves to whether the follower has stored it. */
  async mark(progress: Progress): Promise<boolean> {
    return (await this.ask('mark', progress, this.host.maxLagMs)) !== undefined;
  }

  close(reason: string): void {
    this.hangUp(reason);
  }

  /** A thread that ends, as they do when the broker stops, vouches for nothing. */
  private async onEveryThread(calls: Promise<boolean | undefined>[]): Promise<boolean> {
    if (!(await Promise.all(calls)).every(Boolean)) this.close(STOPPED);
    return !this.isLost;
  }

  private enter(stage: Stage, reason?: string): void {
    const before = this.stage;
    this.stage = stage;
    this.sinceMs = performance.now();
    this.host.changed(this, before, reason);
  }

  /** One at a time. Undefined if the session is lost. */
  private async ask<N extends FrameName>(name: N, value: Frames[N], limitMs: number): Promise<Frame | undefined> {
    if (this.isLost) return undefined;
    // An answer that came while this thread was held up is read before the immediate runs.
    const timer = setTimeout(
      () => setImmediate(() => this.answer === settle && this.close(`no answer in ${limitMs} ms`)),
      limitMs,
    );
    let settle: Session['answer'];
    const answer = await new Promise<Frame | undefined>((resolve) => {
      this.answer = settle = resolve;
      sendFrame(this.wire as Wire, name, value);
    });
    clearTimeout(timer);
    this.answer = undefined;
    return answer;
  }
}
