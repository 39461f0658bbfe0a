import { createRequire } from 'node:module';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { AmqpError, ReplyCode } from '../../src/codec/errors.ts';
import { textField, textOf } from '../../src/codec/field-table.ts';
import { FRAME_PREFIX_BYTES } from '../../src/codec/frames.ts';
import { decodeMethod, encodeMethodFrame } from '../../src/codec/method-codec.ts';
import { METHODS, methodId } from '../../src/codec/methods.ts';

// amqplib does not export its codec, so it is loaded from beside the entry point.
const amqplibDefs = createRequire(createRequire(import.meta.url).resolve('amqplib'))('./lib/defs.js');

fc.configureGlobal({ seed: 91, numRuns: 25 });

const text = fc.string({ unit: 'binary', maxLength: 8 });
const VALUES = {
  bit: fc.boolean(),
  octet: fc.nat(0xff),
  short: fc.nat(0xffff),
  long: fc.integer({ min: 0, max: 0xffff_ffff }),
  longlong: fc.maxSafeNat(),
  shortstr: text,
  longstr: fc.uint8Array().map((array) => Buffer.from(array)),
  table: fc
    .array(fc.tuple(fc.constantFrom('a', 'é', 'x-b'), text.map(textField)), { maxLength: 3 })
    .map((entries) => new Map(entries)),
};

function methodsCalled(name) {
  const fields = Object.entries(METHODS[name].fields).filter(([key]) => !key.startsWith('reserved'));
  return fc.record({
    name: fc.constant(name),
    ...Object.fromEntries(fields.map(([key, type]) => [key, VALUES[type]])),
  });
}

function amqplibFrame(channel, method) {
  const id = methodId(method.name);
  const fields = amqplibDefs.info(id).args.map(({ name, type }) => {
    const value = method[name === 'nowait' ? 'noWait' : name];
    if (type !== 'table') return [name, value];
    return [name, Object.fromEntries(Array.from(value, ([key, field]) => [key, textOf(field)]))];
  });
  return amqplibDefs.encodeMethod(id, channel, Object.fromEntries(fields));
}

const payloadOf = (method) => encodeMethodFrame(1, method).subarray(FRAME_PREFIX_BYTES, -1);
const decode = (payload) => decodeMethod(payload, 0, payload.length);
const failure = (reply) => expect.objectContaining({ name: 'AmqpError', reply });

describe.each(Object.keys(METHODS))('%s', (name) => {
  it('is encoded as amqplib encodes it, and decoded back', async () => {
    expect(amqplibDefs.info(methodId(name)).name.toLowerCase()).toBe(name.replace(/[.-]/g, ''));
    await fc.assert(
      fc.property(VALUES.short, methodsCalled(name), (channel, method) => {
        const frame = encodeMethodFrame(channel, method);
        expect(frame).toEqual(amqplibFrame(channel, method));
        const decoded = decodeMethod(frame, FRAME_PREFIX_BYTES, frame.length - 1);
        frame.fill(0);
        expect(decoded).toEqual(method);
      }),
    );
  });

  it('is a frame error when cut at any byte, or a byte too long', async () => {
    for (const method of await fc.sample(methodsCalled(name), 2)) {
      const payload = payloadOf(method);
      for (let end = 0; end < payload.length; end++) {
        expect(() => decodeMethod(payload, 0, end)).toThrow(failure('FRAME_ERROR'));
        expect(() => decode(payload.subarray(0, end))).toThrow(failure('FRAME_ERROR'));
      }
      expect(() => decode(Buffer.from([...payload, 0]))).toThrow(failure('FRAME_ERROR'));
    }
  });
});

describe('the method codec', () => {
  it('refuses an unknown method', () => {
    expect(() => decode(Buffer.from([0, 60, 0, 255]))).toThrow(failure('NOT_IMPLEMENTED'));
  });

  it('refuses a name that is not UTF-8', () => {
    const payload = payloadOf({ name: 'queue.purge', queue: '?', noWait: false });
    payload[payload.indexOf('?')] = 0xff;
    expect(() => decode(payload)).toThrow(failure('FRAME_ERROR'));
  });

  it('keeps a published routing key that is not UTF-8', () => {
    const routingKey = '?'.repeat(255);
    const payload = payloadOf({ name: 'basic.publish', exchange: '', routingKey, mandatory: true, immediate: false });
    payload.fill(0xfe, payload.indexOf('?'), payload.length - 1);
    expect(payloadOf(decode(payload))).toEqual(payload);
  });

  it('sends a message count above 32 bits as the largest that fits', () => {
    const payload = payloadOf({ name: 'queue.purge-ok', messageCount: 2 ** 32 + 5 });
    expect(decode(payload)).toMatchObject({ messageCount: 2 ** 32 - 1 });
  });

  it('does not send a short string that is too long', () => {
    expect(() => payloadOf({ name: 'connection.blocked', reason: 'é'.repeat(128) })).toThrow(RangeError);
  });
});

describe('AmqpError', () => {
  it('cuts its reply text to a short string, between characters', () => {
    expect(new AmqpError('NOT_FOUND', 'no queue').replyText).toBe('NOT_FOUND - no queue');
    expect(new AmqpError('NOT_FOUND', '🐇'.repeat(100)).replyText).toBe(`NOT_FOUND - ${'🐇'.repeat(60)}`);
  });

  it('closes the connection for hard errors only', () => {
    const soft = Object.keys(ReplyCode)
      .map((reply) => new AmqpError(reply, ''))
      .filter((error) => !error.closesConnection);
    expect(soft.map((error) => error.code)).toEqual([200, 311, 312, 313, 403, 404, 405, 406]);
  });
});
