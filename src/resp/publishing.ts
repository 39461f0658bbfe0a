import type { Request } from '../codec/resp-reader.ts';
import { isBridgeBound, ToQueues } from '../pubsub/bridge.ts';
import { type Batch, Broadcaster } from '../pubsub/broadcaster.ts';
import { isSame, type Region } from '../shared-memory/region.ts';
import type { RespContext } from './context.ts';

/** One Redis client's PUBLISH and SPUBLISH commands, many of which may be in flight. */
export class Publishing {
  private readonly broadcaster: Broadcaster;
  private toQueues: ToQueues | undefined;
  /** Whether the alarms and the bridge have been looked at since the last `seal`. */
  private isOpen = false;
  private isBridged = false;
  /** The channel of the latest publish since the last `seal`. */
  private aimedIn: Region | undefined;
  private aimedStart = 0;
  private aimedBytes = 0;
  private wasShard = false;

  /** `counted` gets each publish's receivers, in order, once any queues have stored it. */
  constructor(
    private readonly worker: RespContext,
    counted: (batch: Batch) => void,
  ) {
    this.broadcaster = new Broadcaster(worker.hub, 'clients', counted);
  }

  get isIdle(): boolean {
    return this.broadcaster.isIdle;
  }

  /**
   * False while the client must wait: for credit, for the arena, or for an alarm to end. A publish that `isFinishing`
   * holds memory which only going on frees, so it passes a memory alarm.
   */
  admits(request: Request, isShard: boolean, isFinishing: boolean): boolean {
    const { memory, arena } = this.worker;
    if (!this.isOpen) {
      this.isBridged = isBridgeBound(this.worker);
      this.isOpen = !memory.isAlarmed;
    }
    if (this.isBridged && !isShard && !this.mayStore(request.endOf(2) - request.base)) return false;
    return (this.isOpen || isFinishing) && !this.broadcaster.isSpent && !arena.isTight;
  }

  /** The request's arguments are the command, the channel and the payload. `admits` has just said yes. */
  publish(request: Request, isShard: boolean): void {
    const { region } = request;
    const start = request.startOf(1);
    const sizeBytes = request.endOf(1) - start;
    const isRepeat =
      region === this.aimedIn &&
      sizeBytes === this.aimedBytes &&
      isShard === this.wasShard &&
      isSame(region.view, this.aimedStart, start, sizeBytes);
    if (!isRepeat) {
      this.broadcaster.aim(region, start, start + sizeBytes, isShard);
      this.aimedIn = region;
      this.aimedStart = start;
      this.aimedBytes = sizeBytes;
      this.wasShard = isShard;
    }
    if (this.isBridged && !isShard) this.sendWithQueues(request);
    else this.broadcaster.send(region, request.startOf(2), request.endOf(2));
  }

  /** Ends a burst of publishes. */
  seal(): void {
    this.isOpen = false;
    this.aimedIn = undefined;
    this.toQueues?.seal();
    this.broadcaster.seal();
  }

  async close(): Promise<void> {
    await this.toQueues?.injector.publisher.close();
  }

  /** Subscribers are sent the copy that the queues got. */
  private sendWithQueues(request: Request): void {
    const { region } = request;
    this.toQueues ??= new ToQueues(this.worker, this.worker.toSubscribers);
    const channel = region.slice(request.startOf(1), request.endOf(1));
    this.toQueues.publish(this.broadcaster.batch, channel, region, request.startOf(2), request.endOf(2));
    const { body } = this.toQueues.injector;
    this.broadcaster.send(body.region, body.start, body.start + body.sizeBytes);
  }

  private mayStore(sizeBytes: number): boolean {
    const { space, switchboard } = this.worker;
    // Each partition that the message goes to stores it.
    return !this.toQueues?.injector.credit.isSpent && space.roomFor(sizeBytes * switchboard.ports.length) === 'now';
  }
}
