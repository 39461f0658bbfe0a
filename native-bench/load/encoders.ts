import {
  FRAME_BODY,
  FRAME_END,
  FRAME_HEADER,
  FRAME_OVERHEAD_BYTES,
  FRAME_PREFIX_BYTES,
} from '../../src/codec/frames.ts';
import { encodeMethodFrame } from '../../src/codec/method-codec.ts';
import { arrayStart, bulkPrefix } from '../wire/resp.ts';
import { sealStartOf } from './bodies.ts';
import type { PublishEncoder } from './publish-cycle.ts';

const BASIC_CLASS = 60;
/** Class (2), weight (2) and body size (8) come before a content header's properties. */
export const PROPERTIES_AT = 12;
export const BODY_SIZE_LOW_WORD_AT = 8;
/** The flags and the frame's end marker. */
const BYTES_AFTER_ADDRESS = 2;
const END = Buffer.of(FRAME_END);
const CRLF = Buffer.from('\r\n');

export function frame(type: number, channel: number, payload: Buffer): Buffer[] {
  const prefix = Buffer.allocUnsafe(FRAME_PREFIX_BYTES);
  prefix[0] = type;
  prefix.writeUInt16BE(channel, 1);
  prefix.writeUInt32BE(payload.length, 3);
  return [prefix, payload, END];
}

export function contentFrames(channel: number, properties: Buffer, body: Buffer, frameMax: number): Buffer[] {
  const header = Buffer.concat([Buffer.alloc(PROPERTIES_AT), properties]);
  header.writeUInt16BE(BASIC_CLASS);
  header.writeUInt32BE(body.length, BODY_SIZE_LOW_WORD_AT);
  const parts = frame(FRAME_HEADER, channel, header);
  for (let at = 0, end = 0; at < body.length; at = end) {
    end = at + frameMax - FRAME_OVERHEAD_BYTES;
    // The seal is written in one piece, so no frame may end inside it.
    if (end < body.length) end = Math.min(end, sealStartOf(body.length));
    parts.push(...frame(FRAME_BODY, channel, body.subarray(at, end)));
  }
  return parts;
}

export function amqpEncoder(exchange: string, channel: number, frameMax: number): PublishEncoder {
  return ({ routingKey, properties }, body) => {
    const method = encodeMethodFrame(channel, {
      name: 'basic.publish',
      exchange,
      routingKey,
      mandatory: false,
      immediate: false,
    });
    const bytes = Buffer.concat([method, ...contentFrames(channel, properties, body, frameMax)]);
    const propertiesEnd = method.length + FRAME_PREFIX_BYTES + PROPERTIES_AT + properties.length;
    return {
      bytes,
      addressEnd: method.length - BYTES_AFTER_ADDRESS,
      propertiesEnd,
      bodyStart: propertiesEnd + FRAME_OVERHEAD_BYTES,
      bodyEnd: bytes.length - 1,
    };
  };
}

export const redisEncoder: PublishEncoder = ({ routingKey }, body) => {
  const command = arrayStart(3, ['PUBLISH', routingKey]);
  const head = Buffer.from(command + bulkPrefix(body.length));
  return {
    bytes: Buffer.concat([head, body, CRLF]),
    addressEnd: command.length - CRLF.length,
    propertiesEnd: command.length,
    bodyStart: head.length,
    bodyEnd: head.length + body.length,
  };
};
