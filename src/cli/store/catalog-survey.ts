import { join } from 'node:path';
import { unpack } from 'msgpackr';
import { Catalog } from '../../catalog/catalog.ts';
import { type Change, describe, plainVhost, SYSTEM_VHOST } from '../../catalog/definitions.ts';
import type { QueueEntry, Vhost } from '../../catalog/entities.ts';
import { FILE_NAME as CATALOG_NAME, readJournal, type Snapshot } from '../../catalog/journal.ts';
import { type FirstUser, seedChanges } from '../../catalog/seed.ts';
import { AmqpError } from '../../codec/errors.ts';
import { catalogProblem } from '../../node/data-folder.ts';
import { DamageError, ONLY_BATCH } from '../../storage/batch.ts';
import { type Disk, reading } from '../../storage/disk.ts';
import { SalvageReader } from '../../storage/inspect/salvage-reader.ts';
import { type Damage, damageAt, damageOf, orDamage } from '../../storage/inspect/survey.ts';
import type { TornTail } from '../../storage/replay.ts';

/** What can be read of the catalog's file. */
export class CatalogSurvey {
  readonly path: string;
  readonly catalog = new Catalog();
  readonly damage: Damage[] = [];
  /** Bindings that were read, but of which an end was not. */
  readonly droppedBindings: string[] = [];
  /** Vhosts whose contents were read, but whose definitions were not. */
  readonly restoredVhosts: string[] = [];
  readonly tornTail: TornTail | undefined;
  /** True if every administrator was lost, and the first one has been made again. */
  isReseeded = false;
  partitionCount = 0;
  nextQueueId = 1;
  /** The catalog is known to have had every queue with a lower id. */
  private completeBelow = 0;
  private hasSnapshot = false;
  private readonly deletedIds = new Set<number>();

  constructor(
    disk: Disk,
    folder: string,
    private readonly firstUser: FirstUser,
  ) {
    this.path = join(folder, CATALOG_NAME);
    const journal = orDamage(() => readJournal(disk, folder));
    if (journal instanceof DamageError) {
      this.salvage(disk);
      this.reseed();
      if (this.damage.length === 0) this.damage.push(damageOf(journal.message, true, this.path));
      return;
    }
    this.tornTail = journal.tornTail;
    this.load(journal.snapshot);
    this.reseed();
    const problem = catalogProblem(disk, folder, this.partitionCount);
    if (problem !== undefined)
      this.damage.push(damageOf(problem, true, this.partitionCount > 0 ? this.path : undefined));
  }

  /** True for a queue that the catalog lacks, and is not known to have deleted. */
  hasLost(queueId: number): boolean {
    return queueId >= this.completeBelow && !this.deletedIds.has(queueId) && !this.catalog.queueById(queueId);
  }

  snapshot(): Snapshot {
    const { partitionCount, nextQueueId } = this;
    return { partitionCount, nextQueueId, changes: this.catalog.storedChanges() };
  }

  restoreVhost(name: string): Vhost {
    if (name !== SYSTEM_VHOST && !this.catalog.vhosts.has(name)) {
      this.catalog.apply({ kind: 'set-vhost', vhost: plainVhost(name) });
      this.restoredVhosts.push(name);
    }
    return this.catalog.vhost(name);
  }

  /** Without its snapshot the catalog lacks what a new folder starts with, and nobody could log in. */
  private reseed(): void {
    const { catalog } = this;
    if (this.hasSnapshot || [...catalog.users.values()].some((user) => user.hasTag('administrator'))) return;
    for (const change of seedChanges(this.firstUser))
      if (change.kind !== 'set-vhost' || !catalog.vhosts.has(change.vhost.name)) catalog.apply(change);
    this.isReseeded = true;
  }

  private load({ partitionCount, nextQueueId, changes }: Snapshot): void {
    this.hasSnapshot = partitionCount > 0;
    this.partitionCount = partitionCount;
    this.nextQueueId = this.completeBelow = nextQueueId;
    for (const change of changes) this.apply(change);
  }

  private salvage(disk: Disk): void {
    reading(disk, this.path, (file) => {
      for (const { start, flaw, records } of new SalvageReader(file, ONLY_BATCH.salt).stretches(0, Infinity, 0)) {
        if (flaw !== undefined) this.damage.push(damageAt(this.path, start, flaw, records === undefined));
        if (records === undefined) continue;
        const content: Snapshot | Change[] = unpack(Buffer.from(records));
        if (Array.isArray(content)) for (const change of content) this.apply(change);
        else this.load(content);
      }
    });
  }

  /** The changes before this one may be lost, so it may add what is there, or concern what is not. */
  private apply(change: Change): void {
    const { catalog } = this;
    try {
      if (this.prepare(change)) catalog.apply(change);
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      if (change.kind !== 'add-binding') return;
      const { vhost, source, destinationKind, destination, routingKey } = change.binding;
      const ends = `from exchange '${source}' to ${describe(destinationKind, { vhost, name: destination })}`;
      this.droppedBindings.push(`${ends} with key '${routingKey}'`);
    }
  }

  /** Returns whether the change is to be applied. A name that is declared again must have been deleted. */
  private prepare(change: Change): boolean {
    const { catalog } = this;
    switch (change.kind) {
      case 'add-queue': {
        const { id, vhost, name, partition, isDelayStore } = change.queue;
        this.nextQueueId = Math.max(this.nextQueueId, id + 1);
        this.partitionCount = Math.max(this.partitionCount, partition + 1);
        const { queues } = this.restoreVhost(vhost);
        if (!isDelayStore) this.remove(queues.get(name));
        return true;
      }
      case 'remove-queue':
        this.deletedIds.add(change.id);
        return catalog.queueById(change.id) !== undefined;
      case 'add-exchange': {
        const { vhost, name } = change.exchange;
        const earlier = this.restoreVhost(vhost).exchanges.get(name);
        if (earlier !== undefined) this.apply({ kind: 'remove-exchange', vhost, name });
        return true;
      }
      case 'remove-exchange':
        this.remove(catalog.vhost(change.vhost).exchange(change.name).delayStore);
        return true;
      case 'add-binding':
        return catalog.vhost(change.binding.vhost).findBinding(change.binding) === undefined;
      case 'remove-binding':
        return catalog.vhost(change.binding.vhost).findBinding(change.binding) !== undefined;
      case 'remove-vhost':
        for (const queue of catalog.vhost(change.name).allQueues()) this.remove(queue);
        return true;
      case 'forget-broker':
        return catalog.network.brokers.has(change.name);
      case 'set-policy':
        this.restoreVhost(change.policy.vhost);
        return true;
      case 'set-permission':
      case 'set-topic-permission':
        // A later user of the same name must not inherit it.
        if (!catalog.users.has(change.permission.user)) return false;
        this.restoreVhost(change.permission.vhost);
        return true;
      default:
        return true;
    }
  }

  private remove(queue: QueueEntry | undefined): void {
    if (queue !== undefined) this.apply({ kind: 'remove-queue', id: queue.definition.id });
  }
}
