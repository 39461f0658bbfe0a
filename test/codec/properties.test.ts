import { createRequire } from 'node:module';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { encodeTable, textField } from '../../src/codec/field-table.ts';
import {
  amendProperties,
  decodeProperties,
  encodeProperties,
  growthOf,
  PropertyView,
} from '../../src/codec/properties.ts';
import { Region } from '../../src/shared-memory/region.ts';

// amqplib does not export its codec, so it is loaded from beside the entry point.
const amqplibDefs = createRequire(createRequire(import.meta.url).resolve('amqplib'))('./lib/defs.js');
/** The frame prefix, class, weight and body size. */
const FLAGS_OFFSET = 19;

fc.configureGlobal({ seed: 91, numRuns: 200 });

const SHORT_STRINGS = [
  'contentType',
  'contentEncoding',
  'correlationId',
  'replyTo',
  'expiration',
  'messageId',
  'type',
  'userId',
  'appId',
  'clusterId',
];

const shortString = fc.uint8Array().map((array) => Buffer.from(array));
const anyProperties = fc.record(
  {
    ...Object.fromEntries(SHORT_STRINGS.map((key) => [key, shortString])),
    headers: fc
      .array(fc.tuple(fc.string(), fc.string().map(textField)), { maxLength: 2 })
      .map((entries) => new Map(entries)),
    deliveryMode: fc.nat(255),
    priority: fc.nat(255),
    timestamp: fc.bigInt({ min: 0n, max: 2n ** 64n - 1n }),
  },
  { requiredKeys: [] },
);

const padded = (properties) => Buffer.from([9, ...encodeProperties(properties), 9]);

function expectRefused(bytes, end = bytes.length) {
  const frameError = expect.objectContaining({ name: 'AmqpError', reply: 'FRAME_ERROR' });
  expect(() => new PropertyView().scan(bytes, 0, end)).toThrow(frameError);
  expect(() => decodeProperties(bytes, 0, end)).toThrow(frameError);
}

describe('content properties', () => {
  it('survive a round trip, even when the input is then reused', async () => {
    await fc.assert(
      fc.property(anyProperties, (properties) => {
        const bytes = padded(properties);
        const decoded = decodeProperties(bytes, 1, bytes.length - 1);
        bytes.fill(0);
        expect(decoded).toEqual(properties);
      }),
    );
  });

  it('are encoded as amqplib encodes them', () => {
    const theirs = amqplibDefs.encodeProperties(amqplibDefs.BasicProperties, 1, 0, {
      ...Object.fromEntries(SHORT_STRINGS.map((key) => [key, key])),
      headers: { a: 'b' },
      deliveryMode: 2,
      priority: 9,
      timestamp: 17e8,
    });
    const ours = encodeProperties({
      ...Object.fromEntries(SHORT_STRINGS.map((key) => [key, Buffer.from(key)])),
      headers: new Map([['a', textField('b')]]),
      deliveryMode: 2,
      priority: 9,
      timestamp: 1_700_000_000n,
    });
    expect(ours).toEqual(theirs.subarray(FLAGS_OFFSET, -1));
  });

  it('are located by a view that remembers nothing of the previous message', async () => {
    const view = new PropertyView();
    await fc.assert(
      fc.property(anyProperties, (properties) => {
        const bytes = padded(properties);
        view.scan(bytes, 1, bytes.length - 1);
        const range = (start, end) => (start === -1 ? undefined : bytes.subarray(start, end));
        expect(view.deliveryMode).toBe(properties.deliveryMode ?? 0);
        expect(view.priority).toBe(properties.priority ?? 0);
        expect(range(view.headersStart, view.headersEnd)).toEqual(
          properties.headers && encodeTable(properties.headers),
        );
        expect(range(view.expirationStart, view.expirationEnd)).toEqual(properties.expiration);
        expect(range(view.userIdStart, view.userIdEnd)).toEqual(properties.userId);
        expect(range(view.replyToStart, view.replyToEnd)).toEqual(properties.replyTo);
      }),
    );
  });

  it('are a frame error when cut at any byte, or a byte too long', async () => {
    for (const properties of await fc.sample(anyProperties, 20)) {
      const bytes = encodeProperties(properties);
      for (let end = 0; end < bytes.length; end++) {
        expectRefused(bytes, end);
        expectRefused(bytes.subarray(0, end));
      }
      expectRefused(Buffer.from([...bytes, 0]));
    }
  });

  it.each([
    ['a second word of flags', [0, 1, 0, 0]],
    ['a fifteenth property', [0, 2, 0]],
    ['4 GiB of headers', [0x20, 0, 255, 255, 255, 255]],
  ])('cannot claim %s', (_, bytes) => {
    expectRefused(Buffer.from(bytes));
  });
});

it('an amendment gives what decoding, changing and encoding would', async () => {
  const property = fc.property(anyProperties, fc.nat(2), fc.boolean(), (properties, pick, dropsExpiration) => {
    const headers = new Map(properties.headers);
    const name = [...headers.keys()][pick] ?? 'a new header';
    const added = new Region(encodeTable(new Map([[name, textField('value')]])));
    const amendment = { added, replaced: headers.delete(name) ? Buffer.from(name) : undefined, dropsExpiration };
    const from = new Region(encodeProperties(properties));
    const to = Region.ofSize(from.bytes.length + growthOf(amendment));
    const end = amendProperties(from, 0, from.bytes.length, amendment, to, 0);

    const expiration = dropsExpiration ? undefined : properties.expiration;
    const expected = encodeProperties({ ...properties, headers: headers.set(name, textField('value')), expiration });
    expect(to.bytes.subarray(0, end)).toEqual(expected);
  });
  await fc.assert(property);
});
