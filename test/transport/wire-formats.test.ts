import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Sender } from 'ws';
import { ProxyHeaderError, readProxyHeader } from '../../src/codec/proxy-header.ts';
import { frameHeader, Opcode, WebSocketError, WebSocketReader } from '../../src/codec/websocket-frames.ts';
import { ignore, v1, v2 } from './fixture.ts';

const SEEDED = { seed: 7, numRuns: 300 };

describe('a PROXY header', () => {
  const v2Start = v2('0.0.0.0').subarray(0, 12);
  const sixes = Buffer.from(`21210024${'20010db8'.padEnd(31, '0')}7${'2'.padStart(32, '0')}10e10063`, 'hex');

  test.each([
    [v1('203.0.113.7'), '203.0.113.7', '10.0.0.1'],
    [v1('2001:DB8:0:0:0:0:0:7'), '2001:db8::7', '::2'],
    [v2('203.0.113.7'), '203.0.113.7', '10.0.0.1'],
    [Buffer.concat([v2Start, sixes]), '2001:db8::7', '::2'],
  ])('is read once it is whole, and no further (%#)', (header, address, localAddress) => {
    for (let end = 0; end < header.length; end++) expect(readProxyHeader(header.subarray(0, end))).toBeUndefined();
    expect(readProxyHeader(Buffer.concat([header, Buffer.from('PING\r\n')]))).toEqual({
      sizeBytes: header.length,
      client: { address, port: 4321, localAddress, localPort: 99 },
    });
  });

  test.each([
    'AMQP',
    'PROXY TCP4 1.2.3.4 1.2.3.4 1\r\n',
    'PROXY TCP4 ::1 ::1 1 2\r\n',
    'PROXY TCP6 1.2.3.4 1.2.3.4 1 2\r\n',
    'PROXY TCP4 1.2.3.4 1.2.3.4 65536 2\r\n',
    `PROXY UNKNOWN ${'x'.repeat(100)}\r\n`,
    `${v2Start}\x31\x11\0\0`,
    `${v2Start}\x21\x11\0\x04abcd`,
    `${v2Start}\x21\x11\x7f\0`,
  ])('is refused: %j', (text) => {
    expect(() => readProxyHeader(Buffer.from(text, 'latin1'))).toThrow(ProxyHeaderError);
  });
});

describe('WebSocket frames', () => {
  const frame = (opcode: number, data: Buffer, options = {}) =>
    Buffer.concat(Sender.frame(data, { opcode, fin: true, mask: true, readOnly: true, ...options }));
  const sizes = fc.oneof(fc.nat(12), fc.constantFrom(125, 126, 127, 65_535, 65_536));
  const parts = fc.array(fc.record({ size: sizes, isFinal: fc.boolean(), isPinged: fc.boolean() }), { maxLength: 8 });
  const cuts = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 70_000 })), {
    maxLength: 60,
  });

  test("give their payload and pings however the ws library's frames are fragmented and cut", async () => {
    const property = fc.property(parts, cuts, (parts, cuts) => {
      const payloads = parts.map(({ size }, index) => Buffer.alloc(size, `part ${index} of some`));
      const frames = parts.flatMap(({ isFinal, isPinged }, index) => [
        frame(parts[index - 1]?.isFinal === false ? Opcode.continuation : Opcode.binary, payloads[index], {
          fin: isFinal,
        }),
        ...(isPinged ? [frame(Opcode.ping, Buffer.from(`ping ${index}`))] : []),
      ]);
      let rest = Buffer.concat([...frames, frame(Opcode.close, Buffer.alloc(0)), Buffer.from('after the close')]);
      const pings: string[] = [];
      const reader = new WebSocketReader((payload) => pings.push(String(payload)));
      const read = [...cuts, Infinity].map((size) => {
        const chunk = rest.subarray(0, size);
        rest = rest.subarray(size);
        return reader.read(chunk);
      });
      expect(Buffer.concat(read).equals(Buffer.concat(payloads))).toBe(true);
      expect(pings).toEqual(parts.flatMap(({ isPinged }, index) => (isPinged ? `ping ${index}` : [])));
      expect(reader.isClosed).toBe(true);
    });
    await fc.assert(property, SEEDED);
  });

  const data = Buffer.from('data');
  test.each([
    ['unmasked', frame(Opcode.binary, data, { mask: false })],
    ['compressed', frame(Opcode.binary, data, { rsv1: true })],
    ['of a reserved kind', frame(11, data)],
    ['continuing nothing', frame(Opcode.continuation, data)],
    ['inside another message', Buffer.concat([frame(Opcode.binary, data, { fin: false }), frame(Opcode.binary, data)])],
    ['a split ping', frame(Opcode.ping, data, { fin: false })],
    ['a long ping', frame(Opcode.ping, Buffer.alloc(126))],
    ['impossibly long', Buffer.alloc(14, 0xff).fill(0x82, 0, 1)],
  ])('are refused if %s', (_, bytes) => {
    expect(() => new WebSocketReader(ignore).read(bytes)).toThrow(WebSocketError);
  });

  test.each([0, 125, 126, 65_535, 65_536, 2 ** 24 + 1])('of %i bytes begin as those of the ws library', (size) => {
    const [header] = Sender.frame(Buffer.alloc(size), { opcode: Opcode.binary, fin: true });
    expect(frameHeader(Opcode.binary, size)).toEqual(header);
  });
});
