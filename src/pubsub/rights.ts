import type { Grant, TopicRight } from '../auth/grant.ts';
import { PUBSUB_EXCHANGE } from '../catalog/definitions.ts';
import type { Region } from '../shared-memory/region.ts';
import { KEYEVENT_PREFIX, KEYSPACE_PREFIX, MAX_KEY_BYTES } from './names.ts';
import type { Run } from './topics.ts';
import { Verdicts } from './verdicts.ts';

const UNDERSCORE = 0x5f;

const textAt = ({ bytes }: Region, start: number, sizeBytes: number): string =>
  bytes.toString('utf8', start, start + Math.min(sizeBytes, 2 * MAX_KEY_BYTES));

/** All channels, none, or those that a topic permission matches. */
function channelsOf(grant: Grant | undefined, right: TopicRight): boolean | Verdicts {
  if (!grant?.may(right, PUBSUB_EXCHANGE)) return false;
  const matches = grant.topics(right, PUBSUB_EXCHANGE);
  return matches === undefined || new Verdicts(matches);
}

/** A topic permission speaks of routing keys, and so of no name that is too long to be one. */
const holds = (channels: boolean | Verdicts, bytes: Buffer, start: number, end: number): boolean =>
  typeof channels === 'boolean' ? channels : end - start <= MAX_KEY_BYTES && channels.allows(bytes, start, end);

/** What one user may do with channels, which are the routing keys of `amq.pubsub`. Valid until permissions change. */
export class Rights {
  static readonly NONE = new Rights(undefined);
  /** True if no message need be looked at on its way to this user. */
  readonly seesAll: boolean;
  readonly writesAll: boolean;
  private readonly writable: boolean | Verdicts;
  private readonly readable: boolean | Verdicts;
  private judgedStamp = -1;
  private verdict = false;

  constructor(readonly grant: Grant | undefined) {
    this.writable = channelsOf(grant, 'write');
    this.readable = channelsOf(grant, 'read');
    this.writesAll = this.writable === true;
    this.seesAll = this.readable === true && grant?.vhost.permissions.get(grant.user.name)?.read === '.*';
  }

  mayPublish(bytes: Buffer, start: number, end: number): boolean {
    return holds(this.writable, bytes, start, end);
  }

  /** `name` has one character for each byte. A pattern is judged by its text, as a binding's key is. */
  may(right: TopicRight, name: string): boolean {
    const channels = right === 'write' ? this.writable : this.readable;
    return channels === true || holds(channels, Buffer.from(name, 'latin1'), 0, name.length);
  }

  /** A pattern that passes may still match a channel that does not, so each run is judged, once for each user. */
  maySee(run: Run): boolean {
    if (run.stamp !== this.judgedStamp) {
      const { region, start, sizeBytes } = run.channel;
      this.judgedStamp = run.stamp;
      this.verdict = holds(this.readable, region.bytes, start, start + sizeBytes) && this.mayKnowQueues(run);
    }
    return this.verdict;
  }

  /** A keyspace notification names a queue, in its channel or in its payload. */
  private mayKnowQueues({ channel, count, regions, starts, sizes }: Run): boolean {
    if (channel.region.bytes[channel.start] !== UNDERSCORE) return true;
    const mayRead = (queue: string): boolean => this.grant?.may('read', queue) === true;
    const name = textAt(channel.region, channel.start, channel.sizeBytes);
    if (name.startsWith(KEYSPACE_PREFIX)) return mayRead(name.slice(KEYSPACE_PREFIX.length));
    if (!name.startsWith(KEYEVENT_PREFIX)) return true;
    return regions.slice(0, count).every((region, i) => mayRead(textAt(region, starts[i], sizes[i])));
  }
}
