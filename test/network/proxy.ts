import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export type LinkProxy = Awaited<ReturnType<typeof startProxy>>;

/**
 * Stands on a link, between the broker that dials and the one that listens on `targetPort()`. That is asked for at
 * each connection, so the proxy's own port outlives the listener's restarts.
 */
export async function startProxy(targetPort: () => number | undefined) {
  const sockets = new Set<Socket>();
  /** Connections that have lost bytes, and so must never carry more. */
  const holed = new Set<Socket>();
  /** The start of what each dialer sent. */
  const greetings = new Map<Socket, { text: string; listener: Socket }>();
  let shunned: string | undefined;
  let mode: 'open' | 'cut' | 'black hole' = 'open';
  let pace = { delayMs: 0, bytesPerSecond: Number.POSITIVE_INFINITY };

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (dialer) => {
    const port = targetPort();
    proxy.connectionCount++;
    if (mode === 'cut' || port === undefined) return void dialer.destroy();
    const listener = connect({ host: '127.0.0.1', port, noDelay: true, allowHalfOpen: true });
    void carry(dialer, listener, 'toListener');
    void carry(listener, dialer, 'toDialer');
  });

  async function carry(from: Socket, to: Socket, direction: 'toListener' | 'toDialer') {
    sockets.add(from);
    if (mode === 'black hole') holed.add(from);
    from.on('error', () => {});
    try {
      for await (const chunk of from) {
        if (direction === 'toListener' && !greetings.has(from)) {
          greetings.set(from, { text: chunk.toString('latin1', 0, 500), listener: to });
          proxy.shun(shunned);
        }
        const waitMs = pace.delayMs + (1000 * chunk.length) / pace.bytesPerSecond;
        if (waitMs > 0) await sleep(waitMs);
        if (holed.has(from)) continue;
        proxy.bytes[direction] += chunk.length;
        proxy.tap?.(chunk, direction);
        await new Promise((resolve) => to.write(chunk, resolve));
      }
    } catch {
      // A reset ends the connection like any other close.
    }
    sockets.delete(from);
    greetings.delete(from);
    if (!holed.delete(from)) to.destroySoon();
  }

  const proxy = {
    port: 0,
    connectionCount: 0,
    /** Passed on so far. */
    bytes: { toListener: 0, toDialer: 0 },
    /** Sees each chunk that is passed on. */
    tap: undefined as ((chunk: Buffer, direction: 'toListener' | 'toDialer') => void) | undefined,
    /** Breaks the connections, and those to come until `heal`. */
    cut() {
      mode = 'cut';
      for (const socket of sockets) socket.destroy();
    },
    /** Drops all bytes and tells neither end, not even of the other's close. With a direction, only those that go so. */
    blackHole(direction?: 'toListener' | 'toDialer') {
      if (direction === undefined) mode = 'black hole';
      for (const socket of sockets) {
        const leads = socket.localPort === proxy.port ? 'toListener' : 'toDialer';
        if ((direction ?? leads) === leads) holed.add(socket);
      }
    },
    /** A black hole for the connections, now and until `heal`, whose first bytes hold this text: a dialer's name. */
    shun(name: string | undefined) {
      shunned = name;
      for (const [dialer, { text, listener }] of greetings) {
        if (name !== undefined && text.includes(name)) holed.add(dialer).add(listener);
      }
    },
    /** Breaks the connections that went into a black hole. */
    resetHoled() {
      for (const socket of holed) socket.destroy();
    },
    /** Holds each chunk, in both directions. */
    slow({ delayMs = 0, bytesPerSecond = Number.POSITIVE_INFINITY }) {
      pace = { delayMs, bytesPerSecond };
    },
    /** New connections work, at full speed. One that went into a black hole stays there. */
    heal() {
      mode = 'open';
      shunned = undefined;
      proxy.slow({});
    },
    close() {
      proxy.cut();
      server.close();
    },
  };

  await once(server.listen(0, '127.0.0.1'), 'listening');
  proxy.port = (server.address() as AddressInfo).port;
  return proxy;
}
