import { connect, isIPv6, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Endpoint } from '../../config/settings.ts';
import { type Addresses, endpointsOf } from '../../transport/endpoints.ts';
import { type Entrance, KEEP_ALIVE_MS } from '../../transport/listeners.ts';
import { greetLeader } from './challenge.ts';

const FIRST_RETRY_MS = 25;
const MAX_RETRY_MS = 400;
/** How long a client has to take the leader's last bytes. */
const LINGER_MS = 10_000;
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS, allowHalfOpen: true };

/** A client that has reset its connection has no address. The header has no place for an IPv6 zone. */
function proxyHeaderOf({ address, port, localAddress, localPort }: Addresses): string {
  if (address === '') return 'PROXY UNKNOWN\r\n';
  return `PROXY TCP${isIPv6(address) ? 6 : 4} ${address} ${localAddress} ${port} ${localPort}\r\n`.replace(/%\S+/g, '');
}

/** A client of a node that does not lead. Nothing of it is read before a leader has agreed to take it. */
export class Passage {
  /** Why the latest try to reach a leader failed. */
  problem: string | undefined;
  private upstream: Socket | undefined;
  private search: AbortController | undefined;

  constructor(
    readonly client: Socket,
    readonly entrance: Entrance,
  ) {}

  /** Tries the leader again and again, until it agrees or `stop` is called. `joined` is called just before bytes flow. */
  async passTo(leader: Endpoint, secret: string, joined: () => void): Promise<void> {
    this.search = new AbortController();
    const { signal } = this.search;
    for (let delayMs = FIRST_RETRY_MS; !signal.aborted; delayMs = Math.min(2 * delayMs, MAX_RETRY_MS)) {
      const upstream = connect({ ...leader, ...SOCKET_OPTIONS });
      this.upstream = upstream;
      try {
        await greetLeader(upstream, secret, this.entrance.listener);
      } catch (error) {
        if (signal.aborted) return;
        this.problem = (error as Error).message;
        await sleep(delayMs, undefined, { ref: false });
        continue;
      }
      if (signal.aborted) return;
      joined();
      this.relay(upstream);
      return;
    }
  }

  /** Lets go of the leader. */
  stop(): void {
    this.search?.abort();
    this.upstream?.destroy();
  }

  private relay(upstream: Socket): void {
    const { client } = this;
    client.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS).allowHalfOpen = true;
    // A trusted proxy's own header is among the client's bytes, and the leader reads that one instead.
    if (!this.entrance.isProxied) upstream.write(proxyHeaderOf(endpointsOf(client)));
    client.pipe(upstream).pipe(client);
    const hangUp = (): void => client.setTimeout(LINGER_MS, () => client.destroy()).destroySoon();
    upstream.once('end', hangUp).once('close', hangUp);
    // A client that left in good order may still have bytes on their way, such as its last publishes.
    client.once('close', () => (client.readableEnded ? upstream.destroySoon() : upstream.destroy()));
  }
}
