/** The header with which a proxy names its client: versions 1 (a line of text) and 2 (binary) of the PROXY protocol. */
import { isIPv4, isIPv6, SocketAddress } from 'node:net';

export class ProxyHeaderError extends Error {}

export interface ProxyHeader {
  readonly sizeBytes: number;
  /** Undefined if the proxy speaks for itself, as in a health check, or for a client that has no IP address. */
  readonly client: { address: string; port: number; localAddress: string; localPort: number } | undefined;
}

const V1_START = Buffer.from('PROXY ');
const V1_MAX_BYTES = 107;
const V1_LINE = /^PROXY TCP([46]) (\S+) (\S+) (0|[1-9]\d*) (0|[1-9]\d*)$/;
const V2_START = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const V2_FIXED_BYTES = 16;
/** Room for the extensions of the cloud balancers, and for a certificate among them. */
const V2_MAX_BYTES = 8192;
const V2_LOCAL = 0x20;
const V2_PROXY = 0x21;
/** By the byte that names the family and the transport. */
const V2_ADDRESS_BYTES = new Map([
  [0x11, 4],
  [0x21, 16],
]);

/** The form in which the kernel would give it. */
const canonical = (address: string): string =>
  isIPv4(address) ? address : new SocketAddress({ address, family: 'ipv6' }).address;

function readV1(bytes: Buffer): ProxyHeader | undefined {
  const end = bytes.subarray(0, V1_MAX_BYTES).indexOf('\r\n');
  if (end < 0 && bytes.length < V1_MAX_BYTES) return undefined;
  const line = bytes.toString('latin1', 0, Math.max(0, end));
  const sizeBytes = end + 2;
  if (line.startsWith('PROXY UNKNOWN')) return { sizeBytes, client: undefined };
  const [, family, from = '', to = '', port, localPort] = V1_LINE.exec(line) ?? [];
  const isValid = [from, to].every(family === '4' ? isIPv4 : (text) => isIPv6(text) && !text.includes('%'));
  if (!isValid || Math.max(+port, +localPort) > 0xffff) throw new ProxyHeaderError('a malformed version 1 header');
  return {
    sizeBytes,
    client: { address: canonical(from), port: +port, localAddress: canonical(to), localPort: +localPort },
  };
}

function readV2(bytes: Buffer): ProxyHeader | undefined {
  if (bytes.length < V2_FIXED_BYTES) return undefined;
  const [command, family] = bytes.subarray(V2_START.length);
  const sizeBytes = V2_FIXED_BYTES + bytes.readUint16BE(V2_FIXED_BYTES - 2);
  if (command !== V2_LOCAL && command !== V2_PROXY) throw new ProxyHeaderError('an unknown version or command');
  if (sizeBytes > V2_MAX_BYTES) throw new ProxyHeaderError(`a header of more than ${V2_MAX_BYTES} bytes`);
  if (bytes.length < sizeBytes) return undefined;
  const width = V2_ADDRESS_BYTES.get(family);
  if (command === V2_LOCAL || width === undefined) return { sizeBytes, client: undefined };
  const portsAt = V2_FIXED_BYTES + 2 * width;
  if (sizeBytes < portsAt + 4) throw new ProxyHeaderError('a header too short for its addresses');
  const addressAt = (at: number): string => {
    const raw = bytes.subarray(at, at + width);
    return width === 4 ? raw.join('.') : canonical(raw.toString('hex').replace(/.{4}(?!$)/g, '$&:'));
  };
  const [address, localAddress] = [addressAt(V2_FIXED_BYTES), addressAt(V2_FIXED_BYTES + width)];
  const [port, localPort] = [bytes.readUint16BE(portsAt), bytes.readUint16BE(portsAt + 2)];
  return { sizeBytes, client: { address, port, localAddress, localPort } };
}

/** `bytes` is all that a connection has sent so far. Returns undefined if more is needed. */
export function readProxyHeader(bytes: Buffer): ProxyHeader | undefined {
  const mayStartWith = (start: Buffer): boolean =>
    bytes.subarray(0, start.length).equals(start.subarray(0, bytes.length));
  if (mayStartWith(V1_START)) return readV1(bytes);
  if (mayStartWith(V2_START)) return readV2(bytes);
  throw new ProxyHeaderError('no PROXY header');
}
