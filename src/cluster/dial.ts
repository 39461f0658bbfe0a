import type { SecureContextOptions } from 'node:tls';
import type { Endpoint, Settings } from '../config/settings.ts';
import { Linker, type LinkerOptions } from '../network/link/linker.ts';
import type { Wire } from '../network/link/wire.ts';
import { type Frame, MAX_FRAME_BYTES, readFrame } from './frames.ts';

export type Credentials = Pick<LinkerOptions, 'name' | 'secret' | 'heartbeatMs' | 'tls' | 'maxFrameBytes'>;

/** A link is given up after three heartbeats, so a silent follower is noticed as soon as a slow one. */
export const credentialsOf = (settings: Settings, tls: SecureContextOptions | undefined): Credentials => ({
  name: settings.nodeName,
  secret: settings.clusterSecret as string,
  heartbeatMs: Math.ceil(settings.clusterMaxLagMs / 3),
  tls: settings.clusterTls ? tls : undefined,
  maxFrameBytes: MAX_FRAME_BYTES,
});

export interface Line {
  opened(wire: Wire): void;
  frame(frame: Frame): void;
  /** Called once and last, also if it never opened. */
  closed(reason: string): void;
}

/** Makes one attempt at a wire to the follower of that name. Returns what hangs up. */
export function dial(
  credentials: Credentials,
  purpose: string,
  name: string,
  address: Endpoint,
  line: Line,
): (reason: string) => void {
  let isClosed = false;
  const close = (reason: string): void => {
    if (isClosed) return;
    isClosed = true;
    // The linker may be in the middle of setting up the wire.
    setImmediate(() => linker.stop());
    line.closed(reason);
  };
  const options = {
    ...credentials,
    name: `${credentials.name} ${purpose}`,
    boot: Date.now(),
    listen: undefined,
    links: [address],
    dialFailed: close,
  };
  const linker: Linker = new Linker(
    options,
    () => {},
    (wire) => {
      if (wire.peer.name !== name) close(`${wire.peer.name} answers at its address`);
      if (!isClosed) line.opened(wire);
      return {
        frame: (type, payload) => isClosed || line.frame(readFrame(type, payload)),
        drained() {},
        closed: close,
      };
    },
  );
  linker.start();
  return close;
}
