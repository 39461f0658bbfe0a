import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HttpRequestError, ProtocolError, RespReader } from '../../src/codec/resp-reader.ts';
import { Region } from '../../src/shared-memory/region.ts';
import { range } from '../support/client.ts';
import { encodeCommand } from '../support/redis.ts';

const RUNS = { seed: 1, numRuns: 1000 };
const MAX_ARGUMENT_BYTES = 100_000;

/** Feeds the text as a socket would: through one buffer, which is overwritten. The sink turns down the offers in `stops`. */
function read(text, { cuts = [], stops = [], isGuarded = false } = {}) {
  const commands = [];
  let offerCount = 0;
  const request = (offered) => !stops.includes(offerCount++) && commands.push(offered.toWords()) > 0;
  const reader = new RespReader({ request, detach() {} }, MAX_ARGUMENT_BYTES);
  reader.isGuarded = isGuarded;
  const region = Region.ofSize(text.length + 1);
  try {
    let start = 0;
    for (const end of [...cuts.map((cut) => cut % (text.length + 1)).sort((a, b) => a - b), text.length]) {
      reader.feed(region, 0, region.bytes.write(text.slice(start, end), 'latin1'));
      region.bytes.fill('*');
      if (reader.isStopped && end % 2 === 0) reader.resume();
      start = end;
    }
    while (reader.isStopped) reader.resume();
    return { commands };
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return { commands, error: error instanceof HttpRequestError ? 'HTTP' : error.message };
  }
}

const word = fc.uint8Array({ maxLength: 30 }).map((bytes) => Buffer.from(bytes).toString('latin1'));
const commands = fc.array(fc.array(word, { minLength: 1, maxLength: 5 }), { maxLength: 8 });
const delivery = fc.record({ cuts: fc.array(fc.nat()), stops: fc.array(fc.nat(12)) });
const encodeAll = (all) => all.map((words) => encodeCommand(...words)).join('');

describe('however the input is split and the sink stalls', () => {
  test('every command is read once, whole and in order', async () => {
    await fc.assert(
      fc.property(
        commands,
        delivery,
        (sent, how) => void expect(read(encodeAll(sent), how)).toEqual({ commands: sent }),
      ),
      RUNS,
    );
  });

  test('a cut at any byte, or at all of them, changes nothing', () => {
    const text = `${encodeCommand('PUBLISH', '', '\r\n$1\r\n0123456789')}*0\r\n\r\nPING "a\\x00 b" 'c'\n*-1\r\nQUIT\r\n`;
    const expected = { commands: [['PUBLISH', '', '\r\n$1\r\n0123456789'], ['PING', 'a\0 b', 'c'], ['QUIT']] };
    for (const cut of range(text.length)) expect(read(text, { cuts: [cut] })).toEqual(expected);
    expect(read(text, { cuts: range(text.length) })).toEqual(expected);
  });

  test('damaged input gives the same commands and the same protocol error, and no other exception', async () => {
    const scrap = fc.constantFrom(...'*$\r\n-019 "\'\\x\0', '\r\n', '*2\r\n', '$1\r\n', '99999999999', '');
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), scrap), { minLength: 1, maxLength: 6 });
    const errors = new Set();
    const property = fc.property(commands, edits, delivery, (sent, damage, how) => {
      let text = encodeAll(sent);
      for (const [place, dropped, added] of damage) {
        const at = place % (text.length + 1);
        text = text.slice(0, at) + added + text.slice(at + dropped);
      }
      const whole = read(text);
      errors.add(whole.error?.slice(0, 10));
      expect(read(text, how)).toEqual(whole);
    });
    await fc.assert(property, { ...RUNS, numRuns: 5000 });
    expect([...errors]).toEqual(expect.arrayContaining(['invalid mu', 'invalid bu', "expected '", 'unbalanced']));
  });
});

test.for([
  ['a  b\tc', ['a', 'b', 'c']],
  ['a "" \'\'', ['a', '', '']],
  ['a "\\n\\r\\t\\b\\a\\x41\\xzz\\"\\\\"', ['a', '\n\r\t\b\x07Axzz"\\']],
  ["a 'b\\'c\\n'", ['a', "b'c\\n"]],
  ['a b"c d" \xa0\xff', ['a', 'bc d', '\xa0\xff']],
])('the inline command %j is unquoted as Redis does it', ([line, words]) => {
  expect(read(`${line}\r\n`)).toEqual({ commands: [words] });
});

test.for([
  ['a count that is no number', '*1x\r\n', 'invalid multibulk length'],
  ['too many arguments', '*1048577\r\n', 'invalid multibulk length'],
  ['an argument over the limit', `*1\r\n$${MAX_ARGUMENT_BYTES + 1}\r\n`, 'invalid bulk length'],
  [
    'a command over the limit',
    encodeCommand(...Array(170).fill('x'.repeat(MAX_ARGUMENT_BYTES))),
    'invalid bulk length',
  ],
  ['a negative length', '*1\r\n$-1\r\n', 'invalid bulk length'],
  ['an endless count', `*${'1'.repeat(70_000)}`, 'too big mbulk count string'],
  ['an endless length', `*1\r\n$${'1'.repeat(70_000)}`, 'too big bulk count string'],
  ['an endless line', 'x'.repeat(70_000), 'too big inline request'],
  ['an open quote', 'a "b\r\n', 'unbalanced quotes in request'],
  ['an HTTP request', 'PUT /\xa0 HTTP/1.1\r\nPING\r\n', 'HTTP'],
])('%s ends the stream', ([, text, error]) => {
  expect(read(`PING\r\n${text}`)).toEqual({ commands: [['PING']], error });
});

test('a client that has not logged in may send only small commands', () => {
  expect(read('*11\r\n', { isGuarded: true }).error).toBe('unauthenticated multibulk length');
  expect(read('*1\r\n$16385\r\n', { isGuarded: true }).error).toBe('unauthenticated bulk length');
  expect(read('*10\r\n$16384\r\n', { isGuarded: true }).error).toBeUndefined();
});
