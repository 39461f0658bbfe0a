import { join } from 'node:path';
import { DEFAULT_VHOST } from '../../catalog/catalog.ts';
import { NO_ARGUMENTS, NO_OWNER, type QueueDefinition } from '../../catalog/definitions.ts';
import { type FirstUser, GUEST } from '../../catalog/seed.ts';
import { encodeTable, integerField } from '../../codec/field-table.ts';
import { StartupError } from '../../config/startup-error.ts';
import {
  FORMAT_NAME,
  formatProblem,
  holdsData,
  lostPartitions,
  partitionFolder,
  UNFINISHED_NAME,
  usedPartitions,
} from '../../node/data-folder.ts';
import { lockFolder } from '../../node/folder-lock.ts';
import { type Disk, localDisk } from '../../storage/disk.ts';
import { forgiving } from '../../storage/inspect/forgiving-disk.ts';
import { type Damage, damageOf, type PartitionSurvey, surveyPartition } from '../../storage/inspect/survey.ts';
import { CatalogSurvey } from './catalog-survey.ts';

/** Runs `use` with the lock of a folder that a broker has used. */
export async function withStoppedFolder<T>(folder: string, use: () => Promise<T> | T): Promise<T> {
  const disk = forgiving(localDisk);
  const isMarked = disk.list(folder).some((name) => name === FORMAT_NAME || name === UNFINISHED_NAME);
  if (!isMarked && !holdsData(disk, folder))
    throw new StartupError(`${folder} holds no Leveret data: check --data-dir`);
  const lock = await lockFolder(folder);
  try {
    return await use();
  } finally {
    await lock.release();
  }
}

/** The damage in a whole data folder, and what a repair would make of it. Nothing here writes. */
export class FolderSurvey {
  readonly formatDamage: Damage[] = [];
  /** It has the recovered queues too. */
  readonly catalog: CatalogSurvey;
  readonly partitions: PartitionSurvey[] = [];
  /** Queues that have messages, and whose definitions are lost. */
  readonly recovered: QueueDefinition[] = [];

  constructor(disk: Disk, folder: string, firstUser: FirstUser = GUEST) {
    const problem = formatProblem(disk, folder);
    const formatPath = disk.list(folder).includes(FORMAT_NAME) ? join(folder, FORMAT_NAME) : undefined;
    if (problem !== undefined) this.formatDamage.push(damageOf(problem, false, formatPath));
    const catalog = new CatalogSurvey(disk, folder, firstUser);
    this.catalog = catalog;
    catalog.partitionCount = Math.max(catalog.partitionCount, ...usedPartitions(disk, folder).map((last) => last + 1));
    const lost = lostPartitions(disk, folder, catalog.snapshot());
    const isWanted = (id: number): boolean => catalog.hasLost(id) || catalog.catalog.queueById(id) !== undefined;
    for (let number = 0; number < catalog.partitionCount; number++) {
      const partition = surveyPartition(disk, partitionFolder(folder, number), isWanted);
      this.partitions.push(partition);
      const text = lost.get(number);
      if (text === undefined) continue;
      partition.damage.push({ ...damageOf(text, true), queueIds: new Set(this.queuesOf(number).map(({ id }) => id)) });
    }
    this.recoverQueues();
  }

  get damage(): Damage[] {
    return [...this.formatDamage, ...this.catalog.damage, ...this.partitions.flatMap(({ damage }) => damage)];
  }

  queuesOf(partition: number): QueueDefinition[] {
    const queues = [...this.catalog.catalog.queuesByHandle.values()].map(({ definition }) => definition);
    return queues.filter((queue) => queue.partition === partition);
  }

  /** The queue for a partition's messages whose own queues are not known. */
  strayQueue(partition: number): QueueDefinition {
    const name = `recovered-partition-${partition}`;
    const known = this.queuesOf(partition).find((queue) => queue.name === name && !queue.isDelayStore);
    return known ?? this.addQueue(name, this.catalog.nextQueueId++, partition, 0);
  }

  private recoverQueues(): void {
    const { catalog } = this;
    const unknownIds = this.partitions.flatMap(({ namedIds }) => namedIds.filter((id) => id >= catalog.nextQueueId));
    // A queue is synced before it is used, so the logs can only be ahead of a catalog that has lost its end.
    if (unknownIds.length > 0 && catalog.damage.length === 0) {
      const where = catalog.tornTail === undefined ? 'its end' : `offset ${catalog.tornTail.offset}`;
      const text = `${catalog.path} is damaged at ${where}: it lacks queues that have been used`;
      catalog.damage.push(damageOf(text, true, catalog.path));
    }
    for (const id of unknownIds) catalog.nextQueueId = Math.max(catalog.nextQueueId, id + 1);
    this.partitions.forEach(({ state, scan }, partition) => {
      for (const [id, { lanes }] of state.queues) {
        if (!catalog.hasLost(id)) continue;
        const maxPriority = scan.maxPriorities.get(id) ?? Math.max(...lanes.keys());
        this.recovered.push(this.addQueue(`recovered-${id}`, id, partition, maxPriority));
        catalog.damage[0].queueIds.add(id);
      }
    });
  }

  private addQueue(wantedName: string, id: number, partition: number, maxPriority: number): QueueDefinition {
    const { catalog } = this.catalog;
    let name = wantedName;
    const { queues } = this.catalog.restoreVhost(DEFAULT_VHOST);
    for (let count = 2; queues.has(name); count++) name = `${wantedName}.${count}`;
    const priorities = new Map([['x-max-priority', integerField(maxPriority)]]);
    const queue: QueueDefinition = {
      vhost: DEFAULT_VHOST,
      name,
      durable: true,
      autoDelete: false,
      owner: NO_OWNER,
      arguments: maxPriority > 0 ? encodeTable(priorities) : NO_ARGUMENTS,
      id,
      partition,
      isDelayStore: false,
    };
    catalog.apply({ kind: 'add-queue', queue });
    return queue;
  }
}
