import { isUtf8 } from 'node:buffer';
import { integerJson } from '../codec/exact-json.ts';
import { decodeProperties, encodeProperties, type Properties } from '../codec/properties.ts';
import { bytesToJson, tableToJson } from '../codec/table-json.ts';
import type { MessageReport, PageRequest } from '../insight/reports.ts';
import { Fields, type JsonObject, shortString } from './fields.ts';
import { type MessageJson, TEXT_PROPERTIES } from './shapes.ts';

const DEFAULT_PAGE_COUNT = 20;
/** UTF-8 has at most this many bytes after a character's first. */
const MAX_TRAIL_BYTES = 3;
/** JSON may need six characters for a byte, and a string that is too long to make would lose a message already taken. */
const MAX_TEXT_BYTES = 16 * 1024 * 1024;

/** As in RabbitMQ, a name that is not a property is ignored. */
export function encodedProperties(json: JsonObject): Buffer {
  const fields = new Fields(json);
  const properties: Properties = {};
  for (const name of Object.keys(json)) {
    if (json[name] === null) continue;
    if (name === 'headers') properties.headers = fields.table(name);
    else if (name === 'delivery_mode') properties.deliveryMode = fields.integer(name, 0, 255);
    else if (name === 'priority') properties.priority = fields.integer(name, 0, 255);
    else if (name === 'timestamp') properties.timestamp = BigInt(fields.integer(name) as number);
    else if (Object.hasOwn(TEXT_PROPERTIES, name))
      properties[TEXT_PROPERTIES[name as 'type']] = Buffer.from(shortString(name, fields.neededText(name)));
  }
  return encodeProperties(properties);
}

const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

function propertiesJson(encoded: Uint8Array): JsonObject {
  const properties = decodeProperties(asBuffer(encoded), 0, encoded.length);
  const { headers, deliveryMode, priority, timestamp } = properties;
  const json: JsonObject = {
    delivery_mode: deliveryMode,
    priority,
    timestamp: timestamp === undefined ? undefined : integerJson(timestamp),
    headers: headers && tableToJson(headers),
  };
  for (const [name, key] of Object.entries(TEXT_PROPERTIES))
    json[name] = properties[key] && bytesToJson(properties[key]);
  return json;
}

/** Text that was cut in the middle of a character is still text. */
function textOf(body: Buffer, isCut: boolean): string | undefined {
  if (isUtf8(body)) return body.toString();
  if (!isCut) return undefined;
  const tail = body.subarray(-MAX_TRAIL_BYTES);
  const whole = body.subarray(0, body.length - tail.length + tail.findLastIndex((byte) => byte >= 0xc2));
  return tail.some((byte) => byte >= 0xc2) && isUtf8(whole) ? whole.toString() : undefined;
}

export type Encoding = 'auto' | 'base64';

export function messageJson(message: MessageReport, encoding: Encoding): MessageJson {
  const body = asBuffer(message.body);
  const text =
    encoding === 'auto' && body.length <= MAX_TEXT_BYTES ? textOf(body, body.length < message.bodyBytes) : undefined;
  return {
    payload_bytes: message.bodyBytes,
    redelivered: message.redelivered,
    exchange: message.exchange,
    routing_key: message.routingKey,
    properties: propertiesJson(message.properties),
    payload: text ?? body.toString('base64'),
    payload_encoding: text === undefined ? 'base64' : 'string',
  };
}

/** What of their bodies is wanted, and how. */
export const bodyOptions = (fields: Fields): { encoding: Encoding; maxBodyBytes: number } => ({
  encoding: fields.choice('encoding', ['auto', 'base64']) ?? 'auto',
  maxBodyBytes: fields.integer('truncate') ?? Number.MAX_SAFE_INTEGER,
});

export const pageOptions = (fields: Fields): PageRequest & { encoding: Encoding } => ({
  ...bodyOptions(fields),
  offset: fields.integer('offset') ?? 0,
  count: fields.integer('count') ?? DEFAULT_PAGE_COUNT,
});
