// Linkers in the test's own process. They stop when the running test ends.
import { expect, onTestFinished } from 'vitest';
import { Linker, type LinkerOptions } from '../../src/network/link/linker.ts';
import type { Wire } from '../../src/network/link/wire.ts';
import { startProxy } from './proxy.ts';

export const SECRET = 'correct horse battery staple';

export const at = (port: number) => ({ host: '127.0.0.1', port });

export type TestLinker = Awaited<ReturnType<typeof startLinker>>;

export async function startLinker(name: string, options: Partial<LinkerOptions> = {}) {
  const defaults = { boot: 1, secret: SECRET, listen: at(0), links: [], heartbeatMs: 5000, maxFrameBytes: 2 ** 30 };
  const side = {
    logs: [] as Record<string, unknown>[],
    /** `up NAME` and `down NAME`, in order. */
    events: [] as string[],
    /** Why each wire closed. */
    reasons: [] as string[],
    frames: [] as { type: number; payload: Buffer }[],
    wire: undefined as Wire | undefined,
    drainCount: 0,
    onFrame: (type: number, payload: Buffer) => void side.frames.push({ type, payload: Buffer.from(payload) }),
    /** The reasons given in the log lines with this message. */
    said: (message: string) => side.logs.filter(({ msg }) => msg === message).map(({ reason }) => reason),
  };
  const linker = new Linker(
    { name, tls: undefined, ...defaults, ...options },
    (level, fields, msg) => side.logs.push({ level, ...fields, msg }),
    (wire) => {
      side.wire = wire;
      side.events.push(`up ${wire.peer.name}`);
      return {
        frame: (type, payload) => side.onFrame(type, payload),
        drained: () => side.drainCount++,
        closed(reason) {
          side.wire = undefined;
          side.events.push(`down ${wire.peer.name}`);
          side.reasons.push(reason);
        },
      };
    },
  );
  onTestFinished(() => linker.stop());
  const port = (await linker.listen()) as number;
  linker.start();
  return Object.assign(side, { linker, port });
}

export async function proxyTo(targetPort: () => number | undefined) {
  const proxy = await startProxy(targetPort);
  onTestFinished(() => proxy.close());
  return proxy;
}

export const untilLinked = (...sides: TestLinker[]) =>
  expect.poll(() => sides.every(({ wire }) => wire !== undefined), { interval: 5 }).toBe(true);

/** `a` dials `b` through a proxy. */
export async function startPair(options: Partial<LinkerOptions> = {}, optionsOfB = options) {
  const b = await startLinker('b', optionsOfB);
  const proxy = await proxyTo(() => b.port);
  const a = await startLinker('a', { links: [at(proxy.port)], ...options });
  return { a, b, proxy };
}

export async function linkedPair(options: Partial<LinkerOptions> = {}, optionsOfB = options) {
  const pair = await startPair(options, optionsOfB);
  await untilLinked(pair.a, pair.b);
  return pair;
}
