import { ByteMap } from '../routing/byte-map.ts';

const MAX_REMEMBERED_NAMES = 4096;
const MAX_REMEMBERED_NAME_BYTES = 256;

/** Remembers a costly yes or no by the raw bytes of a channel's name. */
export class Verdicts {
  private readonly known = new ByteMap<boolean>();

  constructor(private readonly decide: (name: string) => boolean) {}

  allows(bytes: Buffer, start: number, end: number): boolean {
    const known = this.known.get(bytes, start, end);
    if (known !== undefined) return known;
    const verdict = this.decide(bytes.toString('utf8', start, end));
    if (this.known.size === MAX_REMEMBERED_NAMES) this.known.clear();
    if (end - start <= MAX_REMEMBERED_NAME_BYTES) this.known.set(bytes, start, end, verdict);
    return verdict;
  }
}
