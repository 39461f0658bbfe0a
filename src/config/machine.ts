import { readFileSync } from 'node:fs';
import { availableParallelism, hostname, totalmem } from 'node:os';
import { join } from 'node:path';

/** What the defaults depend on, within the container's limits. */
export interface Machine {
  readonly hostName: string;
  readonly cores: number;
  readonly memoryBytes: number;
  /** How many files and sockets the process may have open. Infinity where that is not known. */
  readonly openFiles: number;
}

export function inspectMachine(): Machine {
  return {
    hostName: hostname(),
    cores: Math.min(availableParallelism(), cpuQuotaCores('/')),
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
    openFiles: Number(/^Max open files +(\d+)/m.exec(readOrEmpty('/proc/self/limits'))?.[1] ?? Infinity),
  };
}

/**
 * The whole cores that cgroup v1 or v2 allows this process, at least 1, or Infinity.
 * `availableParallelism` misses a v1 quota, and takes the outermost v2 quota where a tighter one lies within it.
 * Every ancestor counts: a parent's quota binds its children, and a container may see its own group as the root.
 */
export function cpuQuotaCores(root: string): number {
  const read = (...path: string[]): string => readOrEmpty(join(root, ...path));
  const quotas: number[] = [];
  for (const line of read('proc/self/cgroup').split('\n')) {
    const [, controllers, group] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    if (controllers === '') {
      for (const level of ancestry(group)) {
        const [quota, period] = read('sys/fs/cgroup', level, 'cpu.max').split(' ');
        quotas.push(Number(quota) / Number(period));
      }
    } else if (controllers?.split(',').includes('cpu')) {
      for (const level of ancestry(group)) {
        const micros = (name: string): number => Number(read('sys/fs/cgroup/cpu', level, `cpu.cfs_${name}_us`));
        quotas.push(micros('quota') / micros('period'));
      }
    }
  }
  // No quota is "max" in v2, -1 in v1, or a missing file.
  return Math.max(1, Math.floor(Math.min(...quotas.filter((cores) => cores > 0))));
}

function ancestry(group: string): string[] {
  return group.split('/').map((_, depth, names) => names.slice(0, depth + 1).join('/'));
}

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
