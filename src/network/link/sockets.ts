import { connect, type Socket } from 'node:net';
import { connect as connectTls, type SecureContext, TLSSocket } from 'node:tls';
import type { Endpoint } from '../../config/settings.ts';
import { FramedSocket } from './framed-socket.ts';

/** The first byte of a TLS connection. That of a hello is 0. */
const TLS_HANDSHAKE_RECORD = 0x16;
export const NOBODY_LISTENS = 'nothing listens on that port';
const ONLY_DIALER_HAS_TLS = 'TLS is on at the broker that dials, and off at the one that listens';
const ONLY_LISTENER_HAS_TLS = 'TLS is on at the broker that listens, and off at the one that dials';

/** Hears how the opening of a socket ends. `failed` may also be called later, and more than once. */
export interface Opening {
  opened(socket: Socket): void;
  failed(reason: string): void;
}

/** The certificate is not checked: the handshake authenticates the TLS session itself, by the secret. */
export function dialSocket(
  { host, port }: Endpoint,
  secureContext: SecureContext | undefined,
  opening: Opening,
): Socket {
  const socket =
    secureContext === undefined
      ? connect({ host, port })
      : connectTls({ host, port, secureContext, rejectUnauthorized: false });
  socket.setNoDelay();
  watch(socket, secureContext === undefined ? 'connect' : 'secureConnect', opening);
  return socket;
}

/** Looks at the first byte, so that both ends can be told when only one of them has TLS. */
export function acceptSocket(socket: Socket, secureContext: SecureContext | undefined, opening: Opening): void {
  const opened = (): void => {
    const first: Buffer | null = socket.read();
    if (first === null) return;
    socket.unshift(first);
    const isTls = first[0] === TLS_HANDSHAKE_RECORD;
    if (isTls && secureContext !== undefined) {
      watch(new TLSSocket(socket, { isServer: true, secureContext }), 'secure', opening);
    } else if (isTls || secureContext !== undefined) {
      const refusal = new FramedSocket(socket, { frame() {}, drained() {}, closed: opening.failed });
      refusal.close(isTls ? ONLY_DIALER_HAS_TLS : ONLY_LISTENER_HAS_TLS);
    } else opening.opened(socket);
  };
  watch(socket, 'readable', { opened, failed: opening.failed });
}

function watch(socket: Socket, event: string, opening: Opening): void {
  const closed = (): void => opening.failed('the peer closed the connection');
  socket.on('error', (error) => opening.failed(describe(error)));
  socket.once('close', closed);
  socket.once(event, () => opening.opened(socket));
}

function describe(error: NodeJS.ErrnoException & { reason?: string }): string {
  if (error.code === 'ECONNREFUSED') return NOBODY_LISTENS;
  if (error.code === 'ERR_SSL_WRONG_VERSION_NUMBER') return ONLY_DIALER_HAS_TLS;
  if (error instanceof AggregateError) return error.errors.map(describe).join('; ');
  return error.code?.startsWith('ERR_SSL') ? `TLS: ${error.reason}` : error.message;
}
