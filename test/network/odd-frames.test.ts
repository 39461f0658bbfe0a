// A linker in this process plays a neighbour that knows the secret, and sends a real broker what no broker would.
import { pack } from 'msgpackr';
import { afterAll, expect, test } from 'vitest';
import { encodeAddress } from '../../src/codec/message.ts';
import { Frame } from '../../src/network/frames.ts';
import { encodePost } from '../../src/pubsub/network/posts.ts';
import { startBroker } from '../support/broker.ts';
import { drain, openChannel, textsOf } from '../support/client.ts';
import { at, SECRET, startLinker, untilLinked } from './linkers.ts';

const config = `node_name = "real"\n[network]\nlisten = "127.0.0.1:0"\nsecret = "${SECRET}"`;
const broker = await startBroker({ config });
afterAll(() => broker.dispose());
let boot = 0;

async function play(type: number, payload: Buffer) {
  const side = await startLinker('odd', { boot: ++boot, listen: undefined, links: [at(broker.networkPort)] });
  await untilLinked(side);
  side.wire.send(type, [payload]);
  side.wire.flush();
  return side;
}

function word(value: number) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function atRest(address: Buffer, properties: Buffer, body: Buffer, time = 1) {
  const head = Buffer.alloc(20);
  const bodyStart = head.length + address.length + properties.length;
  head.writeUInt32LE(bodyStart + body.length, 0);
  head.writeUInt32LE(bodyStart, 4);
  head.writeDoubleLE(time, 8);
  head.writeUInt16LE(address.length, 18);
  return Buffer.concat([head, address, properties, body]);
}

const NO_ADDRESS = encodeAddress(Buffer.of(), Buffer.of());
const PLAIN = Buffer.alloc(2);
const GOOD = atRest(NO_ADDRESS, PLAIN, Buffer.from('good'));
const HERE = ['real', '/', false, ['q']];

function parcel({ address = HERE as unknown, section = [1, [0], undefined] as unknown, message = GOOD, seq = 1 } = {}) {
  const manifest = pack([[address], [section]]);
  const place = Buffer.alloc(10);
  place.writeDoubleBE(seq, 1);
  const body = Buffer.concat([word(1), word(manifest.length), manifest, message]);
  return Buffer.concat([place, atRest(NO_ADDRESS, PLAIN, body, boot + 1)]);
}

function post(kind: unknown, payload: Buffer, to: unknown = ['real']) {
  const label = pack([kind, 'odd', to, 0]);
  return Buffer.concat([word(label.length).reverse(), label, payload]);
}

const advert = (fact: unknown) =>
  pack({ broker: 'odd', boot: boot + 1, version: 1, maxHops: 1, isWhole: true, put: [[0, fact]], drop: [] });

function binding(routingType: string, args: Buffer) {
  const definition = { vhost: '/', source: 'x', destinationKind: 'queue', destination: 'q', routingKey: '' };
  return { kind: 'binding', isStored: true, routingType, definition: { ...definition, arguments: args } };
}

function bundle(bytes: Buffer, head = {}) {
  const piece = { bundleBytes: bytes.length, offset: 0, bytes };
  return post(1, encodePost({ type: 0, worker: 0, boot: boot + 1, serial: 1, ...head }, piece));
}

test.each([
  ['an unknown type', 99, () => Buffer.of()],
  ['an advert that is cut short', Frame.ADVERT, () => advert({}).subarray(0, 20)],
  ['an advert that is a number', Frame.ADVERT, () => pack(7)],
  ['a list that claims four billion items', Frame.ADVERT, () => Buffer.of(0xdd, 0xff, 0xff, 0xff, 0xff)],
  ['a fact that is null', Frame.ADVERT, () => advert(null)],
  ['a durable binding of an unknown type', Frame.ADVERT, () => advert(binding('x-new', Buffer.of()))],
  ['a durable binding whose arguments are no table', Frame.ADVERT, () => advert(binding('topic', Buffer.of(9)))],
  ['an empty parcel', Frame.PARCEL, () => parcel().subarray(0, 10)],
  ['a parcel that is cut short', Frame.PARCEL, () => parcel().subarray(0, -1)],
  ['a parcel without a number', Frame.PARCEL, () => parcel({ seq: NaN })],
  ['an address without queues', Frame.PARCEL, () => parcel({ address: ['real', '/', false, null] })],
  ['a section for no address', Frame.PARCEL, () => parcel({ section: [1, [5], undefined] })],
  ['a section with too many messages', Frame.PARCEL, () => parcel({ section: [2, [0], undefined] })],
  ['terms that are null', Frame.PARCEL, () => parcel({ section: [1, [0], null] })],
  ['a message with a broken address', Frame.PARCEL, () => parcel({ message: atRest(Buffer.of(9, 0), PLAIN, GOOD) })],
  [
    'a message with broken headers',
    Frame.PARCEL,
    () => parcel({ message: atRest(NO_ADDRESS, Buffer.of(0x20, 0, 0, 0, 0, 1, 9), GOOD) }),
  ],
  ['a confirm that is cut short', Frame.STORED, () => Buffer.of(0, 1)],
  ['a post for nobody', Frame.POST, () => post(0, pack([]), null)],
  ['a note that is empty', Frame.POST, () => post(0, pack([['/', 'q', {}]]))],
  ['a Pub/Sub post without a boot', Frame.POST, () => bundle(Buffer.of(), { boot: NaN })],
  ['a Pub/Sub message longer than its post', Frame.POST, () => bundle(Buffer.concat([word(~0 >>> 0), word(1e6)]))],
])('%s closes the link and nothing else', async (_, type, payload) => {
  await (await openChannel(broker)).assertQueue('q');
  const side = await play(type, payload());
  await expect.poll(() => side.reasons[0]).toMatch(/^the peer said: a damaged frame/);
});

test('none of that was stored, and a sound parcel is taken, once, even if it names its queue twice', async () => {
  await broker.restart();
  const channel = await openChannel(broker);
  await channel.assertQueue('q');
  const side = await play(Frame.PARCEL, parcel({ address: ['real', '/', false, ['q', 'q']] }));
  await expect.poll(() => side.frames.map(({ type }) => type)).toContain(Frame.STORED);
  expect(textsOf(await drain(channel, 'q'))).toEqual(['good']);
});
