import type { Consumer } from './consumer.ts';

/** The consumers of one priority that may have room, longest waiting first. */
interface Line {
  readonly priority: number;
  first: Consumer | undefined;
  last: Consumer | undefined;
  memberCount: number;
}

export interface RotaWatcher {
  /** A member may have more room. */
  touch(): void;
  /** One has come, gone, paused or resumed. */
  membersChanged(): void;
}

/**
 * Whose turn it is among a queue's consumers: the highest priority with room, and round robin within it. A consumer
 * without room drops out of line until it is offered again, so a turn costs the same however many are full.
 */
export class Rota {
  /** This broker's own consumers, in the order of their arrival. */
  readonly members = new Set<Consumer>();
  /** While true it is nobody's turn. */
  isHalted = false;
  /** For a feature that keeps messages for particular consumers. */
  onOffer: ((consumer: Consumer) => void) | undefined;
  watcher: RotaWatcher | undefined;
  /** The consumers that other brokers have. Each of those brokers stands in line as one. */
  remoteCount = 0;
  /** Those that were last heard of on brokers that cannot be reached now. */
  cutOffCount = 0;
  /** While defined it is this one's turn or nobody's: the single active consumer is on another broker. */
  soleTaker: Consumer | undefined;
  /** Highest priority first. */
  private lines: Line[] = [];

  constructor(private readonly hasSingleActive: boolean) {}

  /** On all brokers. */
  get consumerCount(): number {
    return this.members.size + this.remoteCount;
  }

  /** A cut link is no reason to delete a queue whose consumers may be alive beyond it. */
  get isUnused(): boolean {
    return this.consumerCount + this.cutOffCount === 0;
  }

  /** True if a run of messages can go to the consumer without being unfair to another. */
  takesRuns(consumer: Consumer): boolean {
    return this.hasSingleActive || this.lineOf(consumer).memberCount === 1;
  }

  get oldest(): Consumer | undefined {
    return this.members.values().next().value;
  }

  add(consumer: Consumer): void {
    consumer.isBenched = this.hasSingleActive && this.members.size > 0;
    this.members.add(consumer);
    this.join(consumer);
  }

  /** Gives it a place in line without making it a member. */
  join(consumer: Consumer): void {
    if (!this.lines.some((line) => line.priority === consumer.priority)) {
      this.lines.push({ priority: consumer.priority, first: undefined, last: undefined, memberCount: 0 });
      this.lines.sort((a, b) => b.priority - a.priority);
    }
    this.lineOf(consumer).memberCount++;
    this.offer(consumer);
  }

  remove(consumer: Consumer): void {
    const wasActive = this.hasSingleActive && !consumer.isBenched;
    this.members.delete(consumer);
    this.leave(consumer);
    this.watcher?.membersChanged();
    if (!wasActive || this.members.size === 0) return;
    const heir = [...this.members].reduce((best, other) => (other.priority > best.priority ? other : best));
    heir.isBenched = false;
    this.offer(heir);
  }

  leave(consumer: Consumer): void {
    consumer.isBenched = true;
    const line = this.lineOf(consumer);
    if (consumer.isInLine) this.unlink(line, consumer);
    if (--line.memberCount === 0) this.lines = this.lines.filter((other) => other !== line);
  }

  /** Says that the consumer may have room again. */
  offer(consumer: Consumer): void {
    this.onOffer?.(consumer);
    this.watcher?.touch();
    if (consumer.isInLine || consumer.isBenched) return;
    const line = this.lineOf(consumer);
    consumer.isInLine = true;
    if (line.last === undefined) line.first = consumer;
    else line.last.behind = consumer;
    line.last = consumer;
  }

  /** The consumer whose turn it is. It keeps its turn until `served`. */
  next(): Consumer | undefined {
    if (this.isHalted) return undefined;
    if (this.soleTaker !== undefined) return this.soleTaker.hasRoom ? this.soleTaker : undefined;
    for (let i = 0; i < this.lines.length; i++) {
      const line = this.lines[i];
      while (line.first !== undefined) {
        if (line.first.hasRoom) return line.first;
        this.unlink(line, line.first);
      }
    }
    return undefined;
  }

  /** Sends the consumer that `next` returned to the back of its line. */
  served(consumer: Consumer): void {
    if (consumer === this.soleTaker || ++consumer.turnsTaken < consumer.turns) return;
    consumer.turnsTaken = 0;
    this.unlink(this.lineOf(consumer), consumer);
    if (consumer.room > 0) this.offer(consumer);
  }

  private lineOf(consumer: Consumer): Line {
    let index = 0;
    while (this.lines[index].priority !== consumer.priority) index++;
    return this.lines[index];
  }

  private unlink(line: Line, consumer: Consumer): void {
    let ahead: Consumer | undefined;
    for (let at = line.first; at !== consumer; at = at?.behind) ahead = at;
    if (ahead === undefined) line.first = consumer.behind;
    else ahead.behind = consumer.behind;
    if (line.last === consumer) line.last = ahead;
    consumer.behind = undefined;
    consumer.isInLine = false;
  }
}
