import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Control, HEADER_BYTES, writeHeader } from '../../src/network/link/frames.ts';
import { makeAuthority } from '../support/certificates.ts';
import { range } from '../support/client.ts';
import { freePorts } from '../support/rabbitmq.ts';
import { at, linkedPair, proxyTo, SECRET, startLinker, startPair, untilLinked } from './linkers.ts';

const authority = makeAuthority();
const { cert, key } = authority.issue('localhost');
const tls = { cert, key };
afterAll(() => authority.dispose());

function frameOf(type: number, text: string) {
  const frame = Buffer.concat([Buffer.alloc(HEADER_BYTES), Buffer.from(text)]);
  writeHeader(frame, 0, type, frame.length - HEADER_BYTES);
  return frame;
}

/** Sends the bytes, and gives all that came back before the close. */
async function answerTo(port: number, bytes: Buffer | string) {
  const socket = connect(at(port));
  socket.write(bytes);
  return Buffer.concat(await socket.toArray().catch(() => [])).toString();
}

describe('authentication', () => {
  test('the secret is never sent, and a recorded handshake is of no use', async () => {
    const { a, b, proxy } = await startPair();
    const heard = { toListener: [], toDialer: [] };
    proxy.tap = (chunk, direction) => heard[direction].push(chunk);
    await untilLinked(a, b);
    a.linker.stop();
    await expect.poll(() => b.wire).toBeUndefined();
    expect(Buffer.concat([...heard.toListener, ...heard.toDialer]).includes(SECRET)).toBe(false);
    expect(await answerTo(b.port, Buffer.concat(heard.toListener))).toContain('the secrets differ');
    expect(b.events).toEqual(['up a', 'down a']);
  });

  test('a dialer does not take its own words, echoed, for a proof', async () => {
    const mirror = createServer((socket) => socket.on('error', () => {}).pipe(socket));
    onTestFinished(() => void mirror.close());
    await once(mirror.listen(at(0)), 'listening');
    const a = await startLinker('a', { links: [at(mirror.address().port)] });
    await expect.poll(() => a.said('cannot link')).toEqual(['the secrets differ']);
  });

  test('a proxy that ends TLS on both sides cannot pass the handshake on', async () => {
    const b = await startLinker('b', { tls });
    const middle = createTlsServer(tls, (socket) => {
      const onward = connectTls({ ...at(b.port), rejectUnauthorized: false }).on('error', () => {});
      socket.on('error', () => {});
      socket.pipe(onward).pipe(socket);
    });
    onTestFinished(() => void middle.close());
    await once(middle.listen(at(0)), 'listening');
    const a = await startLinker('a', { tls, links: [at(middle.address().port)] });
    await expect.poll(() => a.said('cannot link')[0]).toContain('a proxy between the brokers ends TLS');
    expect([a.events, b.events]).toEqual([[], []]);
  });

  test.each([
    ['a wrong secret', { secret: 'another' }, {}, 'the secrets differ'],
    ['TLS at the dialer only', { tls }, {}, 'TLS is on at the broker that dials'],
    ['TLS at the listener only', {}, { tls }, 'TLS is on at the broker that listens'],
    ['one name for both', { name: 'b' }, {}, 'both brokers are named b'],
  ])('%s is logged once at each end, however often it is retried', async (_, ofA, ofB, reason) => {
    const { a, b, proxy } = await startPair({ heartbeatMs: 10, ...ofA }, ofB);
    await expect.poll(() => proxy.connectionCount).toBeGreaterThan(4);
    expect(a.logs).toMatchObject([{ level: 'warn', msg: 'cannot link', reason: expect.stringContaining(reason) }]);
    expect(b.logs).toMatchObject([{ level: 'warn', msg: 'link refused', reason: expect.stringContaining(reason) }]);
    expect(a.linker.failures).toEqual([{ address: `127.0.0.1:${proxy.port}`, error: a.logs[0].reason }]);
  });

  test('another version is told both numbers', async () => {
    const b = await startLinker('b');
    expect(await answerTo(b.port, frameOf(Control.hello, '{"version":99}'))).toMatch(
      /versions differ: b has \d+, not 99/,
    );
    expect(b.said('link refused')).toEqual([expect.stringContaining('versions differ')]);
  });

  test('what is not a link is closed without an answer', async () => {
    const b = await startLinker('b');
    const hellos = ['null', '[', '{"version":1}', '{"version":{}}'].map((text) => frameOf(Control.hello, text));
    const others = ['AMQP\0\0\x09\x01', 'GET / HTTP/1.1\r\n\r\n', frameOf(1, 'x'), frameOf(Control.accept, '')];
    for (const bytes of [...hellos, ...others]) expect(await answerTo(b.port, bytes)).toBe('');
    expect(b.said('link refused')).toEqual(['the peer does not speak the link protocol']);
  });

  test('a handshake that stalls is given up', async () => {
    const b = await startLinker('b');
    vi.useFakeTimers({ toFake: ['setTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const socket = connect(at(b.port));
    socket.write(
      frameOf(Control.hello, '{"version":1,"name":"a","instance":"","boot":1,"heartbeatMs":1,"maxFrameBytes":1}'),
    );
    await once(socket, 'data');
    vi.advanceTimersByTime(10_000);
    await once(socket, 'close');
    expect(b.said('link refused')).toEqual(['no handshake within 10000 ms']);
  });

  test('silent connections are limited in number, and keep no broker out', async () => {
    const b = await startLinker('b');
    const idlers = range(150).map(() => connect(at(b.port)).on('error', () => {}));
    onTestFinished(() => void idlers.map((socket) => socket.destroy()));
    await expect.poll(() => idlers.filter(({ closed }) => closed).length).toBe(150 - 128);
    await untilLinked(await startLinker('a', { links: [at(b.port)] }), b);
    expect(b.logs.map(({ msg }) => msg)).toEqual(['linked']);
  });
});

describe('one wire for each peer', () => {
  test('brokers that name each other keep the same one connection, after every cut too', async () => {
    const sides = [];
    const proxies = [await proxyTo(() => sides[1]?.port), await proxyTo(() => sides[0]?.port)];
    const starts = ['a', 'b'].map((name, i) => startLinker(name, { links: [at(proxies[i].port)], heartbeatMs: 500 }));
    sides.push(...(await Promise.all(starts)));
    const [a, b] = sides;
    for (const round of range(5, 1)) {
      await expect.poll(() => sides.flatMap(({ linker }) => linker.failures), { interval: 5 }).toEqual([]);
      await untilLinked(a, b);
      a.wire.send(round, []);
      a.wire.flush();
      await expect.poll(() => b.frames.length, { interval: 5 }).toBe(round);
      for (const proxy of proxies) proxy.cut();
      for (const proxy of proxies) proxy.heal();
      await expect.poll(() => sides.map(({ reasons }) => reasons.length), { interval: 5 }).toEqual([round, round]);
    }
    expect(a.events.slice(0, 10)).toEqual(range(5).flatMap(() => ['up b', 'down b']));
  });

  test('a link that leads to the broker itself is skipped, and is no failure', async () => {
    const proxy = await proxyTo(() => a?.port);
    const a = await startLinker('a', { links: [at(proxy.port)] });
    await expect.poll(() => a.logs.at(-1)?.msg).toContain('leads to this broker itself');
    expect([a.events, a.linker.failures]).toEqual([[], []]);
  });

  test.each(['a', 'c'])('a restarted peer, %s, replaces its dead wire without waiting for heartbeats', async (name) => {
    const { a: old, b, proxy } = await linkedPair({ name, heartbeatMs: 60_000 }, { heartbeatMs: 60_000 });
    proxy.blackHole();
    old.linker.stop();
    await untilLinked(await startLinker(name, { boot: 2, links: [at(b.port)] }));
    await expect.poll(() => b.events).toEqual([`up ${name}`, `down ${name}`, `up ${name}`]);
    expect(b.wire.peer.boot).toBe(2);
  });

  test.each(['a', 'c'])('a wire that only its dialer, %s, knows to be dead is replaced at once', async (name) => {
    const { a, b, proxy } = await linkedPair({ name, heartbeatMs: 60_000 }, { heartbeatMs: 60_000 });
    proxy.blackHole();
    proxy.heal();
    a.wire.close('gone');
    await expect.poll(() => b.reasons).toEqual(['the link was made anew']);
    await untilLinked(a, b);
  });

  test('of two live brokers with one name, the later keeps the link and the other is told', async () => {
    const { a, b, proxy } = await linkedPair({ heartbeatMs: 300 }, {});
    await untilLinked(await startLinker('a', { boot: 2, links: [at(b.port)] }));
    await expect.poll(() => proxy.connectionCount).toBeGreaterThan(3);
    expect(a.said('cannot link')).toEqual(['the peer said: another broker named a is linked to b']);
    expect(b.said('link refused')).toEqual(['another broker named a is linked to b']);
    expect(b.events).toEqual(['up a', 'down a', 'up a']);
  });
});

describe('the list of links', () => {
  test('may hold closed ports without a warning, and the first to open is linked', async () => {
    const ports = await freePorts(2);
    const a = await startLinker('a', { links: ports.map(at), heartbeatMs: 1000 });
    await expect.poll(() => a.linker.failures).toHaveLength(2);
    await untilLinked(await startLinker('b', { listen: at(ports[1]) }), a);
    expect(a.logs.map(({ level }) => level)).toEqual(['info', 'info', 'info']);
  });

  test('can change: a new address is dialled, and a dropped one keeps its wire but is not dialled again', async () => {
    const { a, b, proxy } = await linkedPair();
    const c = await startLinker('c');
    a.linker.setLinks([at(c.port)]);
    await expect.poll(() => a.events).toEqual(['up b', 'up c']);
    b.wire.close('enough');
    for (const round of range(2, 1)) {
      await untilLinked(c);
      c.wire.close('again');
      await expect.poll(() => a.events.filter((event) => event === 'up c')).toHaveLength(round + 1);
    }
    expect([proxy.connectionCount, a.linker.failures]).toEqual([1, []]);
  });
});

describe('heartbeats', () => {
  test('both ends give up on a silent link, and make it again', async () => {
    const { a, b, proxy } = await linkedPair({ heartbeatMs: 100 });
    proxy.blackHole();
    await expect.poll(() => [a.reasons[0], b.reasons[0]]).toEqual(Array(2).fill('no heartbeat for 300 ms'));
    expect(a.linker.failures).toHaveLength(1);
    proxy.cut();
    proxy.heal();
    await untilLinked(a, b);
    expect(a.linker.failures).toEqual([]);
  });

  test('a paused reader with a backed-up peer stays linked, whichever has the shorter interval', async () => {
    const { a, b } = await linkedPair({ heartbeatMs: 60_000 }, { heartbeatMs: 100 });
    for (const [reader, writer] of [
      [a, b],
      [b, a],
    ]) {
      reader.wire.pause();
      writer.wire.send(1, [Buffer.alloc(32_000_000)]);
      const { receivedBytes } = writer.wire;
      await expect.poll(() => writer.wire.receivedBytes - receivedBytes).toBeGreaterThan(10 * HEADER_BYTES);
      reader.wire.resume();
      await expect.poll(() => reader.frames.length).toBe(1);
    }
    expect([a.events, b.events]).toEqual([['up b'], ['up a']]);
  });
});
