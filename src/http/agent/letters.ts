/** Messages on their way to a worker, as the payloads of the frames that an AMQP client would send. */
import { methodId } from '../../codec/methods.ts';

export interface Letter {
  /** Both fit a short string. */
  readonly exchange: string;
  readonly routingKey: string;
  /** Encoded. */
  readonly properties: Uint8Array;
  readonly body: string | Buffer;
}

export interface PackedLetters {
  readonly bytes: Uint8Array;
  /** Where the first letter starts, and then where each one's method, header and body end. */
  readonly bounds: number[];
}

const BASIC_PUBLISH = methodId('basic.publish');
const MANDATORY = 1;
/** The method's id, reserved field, two lengths and flags, then the header's class, weight and body size. */
const FIXED_BYTES = 9 + 12;

function writeShort(target: Buffer, at: number, text: string): number {
  target[at] = target.write(text, at + 1);
  return at + 1 + target[at];
}

const sizeOf = ({ exchange, routingKey, properties, body }: Letter): number =>
  FIXED_BYTES + Buffer.byteLength(exchange + routingKey) + properties.length + Buffer.byteLength(body);

export function packLetters(letters: readonly Letter[]): PackedLetters {
  const bytes = Buffer.alloc(letters.reduce((sum, letter) => sum + sizeOf(letter), 0));
  const bounds = [0];
  let at = 0;
  for (const { exchange, routingKey, properties, body } of letters) {
    const addressAt = bytes.writeUInt32BE(BASIC_PUBLISH, at) + 2;
    const headerAt = bytes.writeUInt8(MANDATORY, writeShort(bytes, writeShort(bytes, addressAt, exchange), routingKey));
    const propertiesAt = bytes.writeUInt16BE(BASIC_PUBLISH >>> 16, headerAt) + 10;
    const bodyAt = propertiesAt + properties.length;
    bytes.set(properties, propertiesAt);
    at = bodyAt + (typeof body === 'string' ? bytes.write(body, bodyAt) : body.copy(bytes, bodyAt));
    bytes.writeUInt32BE(at - bodyAt, propertiesAt - 4);
    bounds.push(headerAt, bodyAt, at);
  }
  return { bytes, bounds };
}
