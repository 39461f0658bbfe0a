/**
 * The holder listens on a Unix socket inside `<folder>/lock/`. The kernel stops it answering the moment the process
 * dies, and it answers across containers, so no process id is involved.
 *
 * A contender renames a folder that holds its listening socket to `lock`, which succeeds only while `lock` is absent
 * or empty: there is one winner. Socket names are never reused, so removing a dead one cannot remove a live one.
 */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmod, mkdir, readdir, rename, rm, symlink } from 'node:fs/promises';
import net from 'node:net';
import { join, resolve } from 'node:path';
import { StartupError } from '../config/startup-error.ts';
import { makeSocketFolder } from './socket-folder.ts';

const LOCK = 'lock';

export interface FolderLock {
  /** Takes those who connect to the lock's socket. Until it is set, they are hung up on. */
  onCall: ((caller: net.Socket) => void) | undefined;
  release(): Promise<void>;
}

/** Creates the folder if need be, and throws a StartupError if a live process holds it. */
export async function lockFolder(dir: string): Promise<FolderLock> {
  const folder = resolve(dir);
  const name = randomBytes(6).toString('hex');
  const listener = net.createServer((caller) => (lock.onCall ? lock.onCall(caller) : caller.destroy())).unref();
  const lock: FolderLock = {
    onCall: undefined,
    async release(): Promise<void> {
      listener.close();
      await rm(join(folder, LOCK, name), { force: true });
    },
  };
  try {
    await withShortcut(folder, async (shortcut) => {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      if (await contend(shortcut, name, listener)) return;
      throw new StartupError(`the data folder ${folder} is in use by another broker: stop it, or change --data-dir`);
    });
  } catch (error) {
    listener.close();
    throw error;
  }
  // A probe that cannot be accepted has still found the socket alive.
  listener.on('error', () => {});
  return lock;
}

/** A connection to the process that holds the folder, if there is one. */
export function callHolder(dir: string): Promise<net.Socket | undefined> {
  return withShortcut(resolve(dir), async (shortcut) => {
    const lock = join(shortcut, LOCK);
    const listing = readdir(lock);
    for (const holder of (await succeeds(listing, ['ENOENT'])) ? await listing : []) {
      const socket = await dial(join(lock, holder));
      if (socket !== undefined) return socket;
    }
    return undefined;
  });
}

/** Sockets are reached through a link, because the folder's own path may be too long for one. */
async function withShortcut<T>(folder: string, use: (shortcut: string) => Promise<T>): Promise<T> {
  const shortcuts = makeSocketFolder();
  const shortcut = join(shortcuts.path, 'd');
  try {
    await symlink(folder, shortcut);
    return await use(shortcut);
  } catch (error) {
    if (error instanceof StartupError) throw error;
    const reason = (error as Error).message.replaceAll(shortcut, folder);
    throw new StartupError(`cannot use ${folder} as the data folder: ${reason}`);
  } finally {
    shortcuts.remove();
  }
}

async function contend(folder: string, name: string, listener: net.Server): Promise<boolean> {
  const bid = join(folder, `.${name}`);
  const lock = join(folder, LOCK);
  await mkdir(bid, { mode: 0o700 });
  try {
    await once(listener.listen(join(bid, name)), 'listening');
    await chmod(join(bid, name), 0o600);
    while (!(await succeeds(rename(bid, lock), ['ENOTEMPTY', 'EEXIST']))) {
      for (const holder of await readdir(lock)) {
        const probe = await dial(join(lock, holder));
        probe?.destroy();
        if (probe !== undefined) return false;
        await rm(join(lock, holder), { force: true });
      }
    }
    return true;
  } finally {
    await rm(bid, { recursive: true, force: true });
  }
}

async function dial(socketPath: string): Promise<net.Socket | undefined> {
  const socket = net.connect(socketPath);
  const isAlive = await succeeds(once(socket, 'connect'), ['ECONNREFUSED', 'ECONNRESET', 'ENOENT', 'ENOTSOCK']);
  // A failure later on shows as the end of the input.
  return isAlive ? socket.on('error', () => {}) : undefined;
}

async function succeeds(attempt: Promise<unknown>, expectedCodes: string[]): Promise<boolean> {
  try {
    await attempt;
    return true;
  } catch (error) {
    if (expectedCodes.includes((error as NodeJS.ErrnoException).code ?? '')) return false;
    throw error;
  }
}
