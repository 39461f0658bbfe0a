import { expect, test } from 'vitest';
import { contentFrames } from '../../native-bench/load/encoders.ts';
import { FrameReader } from '../../native-bench/wire/frame-reader.ts';
import { inbox, readTarget } from '../../native-bench/wire/inbox.ts';
import { HEARTBEAT_FRAME } from '../../src/codec/frames.ts';
import { encodeMethodFrame } from '../../src/codec/method-codec.ts';

const address = { exchange: '', routingKey: 'key' };
const STREAM = Buffer.concat([
  encodeMethodFrame(1, { name: 'basic.deliver', consumerTag: 'c', deliveryTag: 1, redelivered: false, ...address }),
  ...contentFrames(1, Buffer.alloc(2), Buffer.from('the whole body'), 4096),
  HEARTBEAT_FRAME,
  encodeMethodFrame(2, { name: 'basic.ack', deliveryTag: 70_000, multiple: true }),
  encodeMethodFrame(1, { name: 'basic.qos-ok' }),
]);

function eventsOf(chunks) {
  const events = [];
  const reader = new FrameReader((_, { name }) => events.push(name));
  reader.deliverySinks[1] = {
    onDeliver: () => events.push('deliver'),
    onHeader: () => events.push('header'),
    onBody: (start, end) => events.push(inbox.bytes.toString('utf8', start, end)),
  };
  reader.confirmSinks[2] = { onConfirm: (tag, multiple) => events.push(`confirm ${tag} ${multiple}`) };
  for (const chunk of chunks) {
    // Other sockets use the inbox between one socket's reads.
    inbox.bytes.fill(0xff);
    reader.read(chunk.copy(readTarget));
  }
  return events;
}

test('frames are the same wherever the reads fall', () => {
  const expected = ['deliver', 'header', 'the whole body', 'confirm 70000 true', 'basic.qos-ok'];
  for (let at = 0; at < STREAM.length; at++) {
    expect(eventsOf([STREAM.subarray(0, at), STREAM.subarray(at)])).toEqual(expected);
  }
  expect(eventsOf([...STREAM].map((byte) => Buffer.of(byte)))).toEqual(expected);
});

test('a long body that the reads cut is passed on whole and in order', () => {
  const body = Array.from({ length: 3000 }, (_, n) => n).join();
  const stream = Buffer.concat([...contentFrames(1, Buffer.alloc(2), Buffer.from(body), 8192), STREAM]);
  for (let size = 2040; size < 9000; size += 29) {
    const chunks = Array.from({ length: Math.ceil(stream.length / size) }, (_, n) =>
      stream.subarray(n * size, (n + 1) * size),
    );
    expect(eventsOf(chunks).join('')).toBe(`header${body}${eventsOf([STREAM]).join('')}`);
  }
});

test('broken framing is an error', () => {
  expect(() => eventsOf([Buffer.from('HTTP/1.1 400 Bad Request')])).toThrow('not AMQP');
  expect(() => eventsOf([Buffer.concat([STREAM.subarray(0, -1), Buffer.of(0)])])).toThrow('end marker');
});
