import type { Grant } from '../auth/grant.ts';
import type { User } from '../catalog/users.ts';
import { MiB } from '../config/units.ts';
import { slotOfName } from '../pubsub/network/slots.ts';
import { Rights } from '../pubsub/rights.ts';
import { Total } from '../shared-memory/counters.ts';
import { ConnectionSet, type OpenSocket, TICK_MS } from '../transport/connection-set.ts';
import { Client } from './client.ts';
import { answerSurvey } from './commands/survey.ts';
import type { RespContext } from './context.ts';
import type { Output, OutputHost } from './output.ts';
import { Stage } from './stage.ts';

/** Under a memory alarm, a client that holds this much may be what keeps it raised. */
const EVICTABLE_BYTES = MiB;
/** A subscriber that is this far behind is counted as slow. */
const SLOW_BYTES = MiB;
/** An alarm that lasts this long is not a large publish on its way through. */
const PATIENCE_MS = 5000;
/** What a dropped client held gets this long to be collected before the next is picked. */
const COLLECT_MS = 1000;

/** The Redis clients of one worker, and the stage that they share. */
export class RespServer extends ConnectionSet<Client, Output> implements OutputHost {
  readonly stage = new Stage();
  private alarmMs = 0;
  private accessGeneration = -1;
  private rightsByUser = new WeakMap<User, Rights>();

  constructor(
    override readonly worker: RespContext,
    closed: () => void,
  ) {
    super(worker, () => {
      worker.hub.totals[Total.redisConnectionsClosed]++;
      closed();
    });
    worker.hub.respond = (question) => answerSurvey(this, question);
    worker.hub.checkAccess = () => this.checkAccess();
    worker.hub.cluster.moved = () => this.sendAway();
  }

  accept(open: OpenSocket): void {
    this.worker.hub.totals[Total.redisConnectionsOpened]++;
    this.admit(open, (socket) => new Client(socket, this)).session.checkRoom();
  }

  /** Called before commands are run or messages handed out, so a change of permissions applies to all after it. */
  checkAccess(): void {
    const { accessGeneration } = this.worker.catalog;
    if (accessGeneration === this.accessGeneration) return;
    this.accessGeneration = accessGeneration;
    this.rightsByUser = new WeakMap();
    for (const { session } of this.members) session.identity.review();
  }

  /** A user's clients share what has been worked out. */
  rightsOf(grant: Grant): Rights {
    if (!grant.isValid) return Rights.NONE;
    const rights = this.rightsByUser.get(grant.user) ?? new Rights(grant);
    this.rightsByUser.set(grant.user, rights);
    return rights;
  }

  override flush(): void {
    super.flush();
    if (this.stage.at > 0) this.stage.clear();
  }

  override stop(): Promise<void> {
    this.worker.hub.relay?.outbound.stop();
    return super.stop();
  }

  protected override write(outputs: Output[]): void {
    for (const output of outputs) output.flush();
  }

  protected override sayGoodbye(client: Client): void {
    client.close();
  }

  protected override tick(nowMs: number): void {
    this.worker.catchUp();
    this.checkAccess();
    super.tick(nowMs);
    let slowCount = 0;
    for (const { session, output } of this.members)
      if (session.isSubscribed && output.queuedBytes >= SLOW_BYTES) slowCount++;
    this.worker.hub.totals[Total.slowSubscribers] = slowCount;
    this.alarmMs = this.worker.memory.isAlarmed ? this.alarmMs + TICK_MS : 0;
    if (this.alarmMs > 0) this.cutOffLaggards();
    if (this.alarmMs >= PATIENCE_MS) this.dropHoarder();
  }

  /** Ends the subscriptions to shard channels that other brokers now have. */
  private sendAway(): void {
    const { map } = this.worker.hub.cluster;
    for (const client of this.members) {
      const topics = [...client.session.subscriptions.byName.shard.values()];
      for (const topic of topics) if (map.ownerOf(slotOfName(topic.name)) !== map.self) client.sendAway(topic);
    }
  }

  private cutOffLaggards(): void {
    const behind = [...this.members].filter((client) => client.output.memoryBytes >= EVICTABLE_BYTES);
    behind.sort((a, b) => b.output.memoryBytes - a.output.memoryBytes);
    for (const client of behind.slice(0, Math.ceil(behind.length / 8))) client.cutOff('the broker is low on memory');
  }

  /** Blocking publishers does not free a command or a transaction that is never finished. */
  private dropHoarder(): void {
    const [largest] = [...this.members].sort((a, b) => b.unfinishedBytes - a.unfinishedBytes);
    if (largest === undefined || largest.unfinishedBytes < EVICTABLE_BYTES) return;
    const fields = { peer: largest.session.address, unfinishedBytes: largest.unfinishedBytes };
    this.worker.log('warn', fields, 'low on memory: dropped a Redis client for its unfinished commands');
    largest.destroy();
    this.alarmMs = PATIENCE_MS - COLLECT_MS;
  }
}
