/** What Linux's /proc says about a broker on this machine. Whatever cannot be read is undefined. */
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { Endpoint } from './wire/endpoint.ts';

/** USER_HZ, which the kernel's interface fixes whatever its own tick is. */
const TICKS_PER_SECOND = 100;
const LISTENING = '0A';
const LOOPBACK = /^(localhost|::1|127\.[\d.]+)$/;

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function procFile(path: string): string | undefined {
  return attempt(() => readFileSync(`/proc/${path}`, 'latin1'));
}

export function listeningPid({ host, port }: Endpoint): number | undefined {
  if (!LOOPBACK.test(host)) return undefined;
  const sockets = ['net/tcp', 'net/tcp6']
    .flatMap((table) => procFile(table)?.split('\n') ?? [])
    .map((line) => line.trim().split(/\s+/))
    .filter(([, local, , state]) => state === LISTENING && Number.parseInt(local.split(':')[1], 16) === port)
    .map((columns) => `socket:[${columns[9]}]`);
  if (sockets.length === 0) return undefined;

  const listens = (pid: number): boolean =>
    (attempt(() => readdirSync(`/proc/${pid}/fd`)) ?? []).some((fd) =>
      sockets.includes(attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? ''),
    );
  return readdirSync('/proc').map(Number).filter(Number.isInteger).find(listens);
}

/** User and system time, of all threads. */
export function cpuSeconds(pid: number | undefined): number | undefined {
  const stat = pid && procFile(`${pid}/stat`);
  if (!stat) return undefined;
  // The command's name comes first, and may itself hold spaces and brackets.
  const [user, system] = stat.slice(stat.lastIndexOf(') ')).split(' ').slice(12);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

export interface Thread {
  readonly name: string;
  /** Its time on a core. */
  readonly seconds: number;
}

/** By their ids. The main thread's id is the process's. */
export function threadsOf(pid: number | undefined): Map<number, Thread> {
  const read = (id: string): Thread => ({
    name: procFile(`${pid}/task/${id}/comm`)?.trim() ?? '',
    seconds: Number.parseFloat(procFile(`${pid}/task/${id}/schedstat`) ?? '0') / 1e9,
  });
  return new Map((attempt(() => readdirSync(`/proc/${pid}/task`)) ?? []).map((id) => [Number(id), read(id)]));
}

export function rssBytes(pid: number | undefined): number | undefined {
  const kibibytes = labelled(pid, 'status', /^VmRSS:\s*(\d+)/m);
  return kibibytes && kibibytes * 1024;
}

export function diskBytes(pid: number | undefined): number | undefined {
  return labelled(pid, 'io', /^write_bytes:\s*(\d+)/m);
}

function labelled(pid: number | undefined, file: string, line: RegExp): number | undefined {
  const digits = pid && procFile(`${pid}/${file}`)?.match(line)?.[1];
  return digits ? Number(digits) : undefined;
}
