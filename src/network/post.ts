import { pack, unpack } from 'msgpackr';
import type { LinkReader, LinkWriter } from '../shared-memory/link.ts';

/** kind, packed brokers, payload */
export const POST = 24;

export const PostKind = { QUEUES: 0, PUBSUB: 1 } as const;
export type PostKind = (typeof PostKind)[keyof typeof PostKind];

export type Label = readonly [kind: PostKind, from: string, to: readonly string[], hopCount: number];

/** Runs on the worker that has the links. The payload is valid during the call. A RangeError closes the link. */
export type PostHandler = (from: string, payload: Buffer) => void;

/**
 * Sends bytes to other brokers, over any number of hops, crossing each link once. They are not stored: posts arrive in
 * order and at most once, and may be lost or overtaken only around a `pathsChanged`.
 */
export class PostOffice {
  readonly handlers = new Map<PostKind, PostHandler>();

  constructor(
    private readonly toLinks: LinkWriter,
    private readonly requestTurn: () => void,
  ) {}

  /** From any worker. The payload is copied. */
  post(brokers: readonly string[], kind: PostKind, payload: Uint8Array): void {
    this.toLinks.begin(POST);
    this.toLinks.word(kind);
    this.toLinks.bytes(pack(brokers));
    this.toLinks.bytes(payload);
    this.requestTurn();
  }
}

export function readPost(link: LinkReader): [kind: PostKind, brokers: string[], payload: Buffer] {
  return [link.word() as PostKind, unpack(link.bytes()), link.bytes()];
}
