/** Tells the commands that may be pipelined from their bytes, without making a string. */
import type { Request } from '../codec/resp-reader.ts';
import { MAX_NAME_BYTES } from '../pubsub/topics.ts';

/** Four letters of a name, to be held against a word of the request in lower case. */
const wordOf = (letters: string): number => Buffer.from(letters).readInt32LE();
const PUBL = wordOf('publ');
const LISH = wordOf('lish');
const RIBE = wordOf('ribe');
const LOWER_CASE = 0x20202020;

export function publishKindOf(request: Request): 'publish' | 'spublish' | undefined {
  const end = request.endOf(0);
  const sizeBytes = end - request.startOf(0);
  if (request.count !== 3 || sizeBytes < 7 || sizeBytes > 8) return undefined;
  const { view, bytes } = request.region;
  if ((view.getInt32(end - 7, true) | LOWER_CASE) !== PUBL || (view.getInt32(end - 4, true) | LOWER_CASE) !== LISH)
    return undefined;
  if (request.endOf(1) - request.startOf(1) > MAX_NAME_BYTES) return undefined;
  return sizeBytes === 7 ? 'publish' : (bytes[end - 8] | 0x20) === 0x73 ? 'spublish' : undefined;
}

/** Only the six commands that subscribe and unsubscribe have names with that ending. */
export function changesSubscriptions(request: Request): boolean {
  const end = request.endOf(0);
  return end - request.startOf(0) >= 4 && (request.region.view.getInt32(end - 4, true) | LOWER_CASE) === RIBE;
}
