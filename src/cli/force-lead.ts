import { randomUUID } from 'node:crypto';
import { connectEtcd } from '../cluster/etcd.ts';
import { Register } from '../cluster/register.ts';
import { ReplicaFile } from '../cluster/replica-file.ts';
import { StartupError } from '../config/startup-error.ts';
import { holdsData } from '../node/data-folder.ts';
import { lockFolder } from '../node/folder-lock.ts';
import { localDisk } from '../storage/disk.ts';
import { type FolderOptions, say, settingsOf } from './folder-command.ts';

const EPOCH_LEAP = 1000;

async function force(register: Register, name: string, dataDir: string): Promise<void> {
  const replica = new ReplicaFile(dataDir);
  const { standing } = replica;
  if (standing?.isWhole === false || !holdsData(localDisk, dataDir)) {
    throw new StartupError(
      `${dataDir} holds no complete copy of a broker's data: choose another node, or restore a backup there`,
    );
  }
  const unreachable = (error: Error): never => {
    throw new StartupError(`etcd does not answer: ${error.message}`);
  };
  const { state, leader } = await register.read().catch(unreachable);
  if (leader !== undefined) throw new StartupError(`${leader.value.name} leads the cluster: there is nothing to force`);
  const id = state?.value.id ?? standing?.clusterId ?? randomUUID();
  // Another node may have seen an epoch that neither etcd nor this folder remembers.
  const epoch = Math.max(state?.value.epoch ?? 0, standing?.progress[0] ?? 0) + EPOCH_LEAP;
  const progress = [epoch, 0] as const;
  await replica.write({ clusterId: id, progress, isWhole: true });
  const written = await register
    .update(state, { id, epoch, inSync: [name], progress, isClean: false })
    .catch(unreachable);
  if (written === undefined) throw new StartupError('the cluster has changed meanwhile: look at it again');
}

/** Makes a stopped node's folder the cluster's only in-sync copy. Gives the exit code. */
export async function forceLead(options: FolderOptions): Promise<number> {
  const settings = settingsOf(options);
  const { clusterName, nodeName, dataDir } = settings;
  if (clusterName === undefined) throw new StartupError('the settings have no [cluster] section');
  const store = connectEtcd(settings.etcdUrls, settings);
  try {
    const lock = await lockFolder(dataDir);
    await force(new Register(store, clusterName), nodeName, dataDir).finally(() => lock.release());
  } finally {
    store.close();
  }
  say(
    `${nodeName} is now the only in-sync replica of ${clusterName}: start it, and the other nodes will copy its data`,
  );
  return 0;
}
