/** A pattern that cannot be matched in bounded time. */
export class PatternError extends Error {
  override readonly name = 'PatternError';
}

/** The longest stretch between two stars that may hold a `?` or a class. */
const MAX_WILD_ELEMENTS = 256;
/** Redis matches nothing with a pattern in which more stars than this have something after them. */
const MAX_STARS = 1000;

const [STAR, QUESTION_MARK, OPEN, CLOSE, CARET, DASH, BACKSLASH] = Buffer.from('*?[]^-\\');

/** What one byte of a channel is held against: a literal byte, ANY, or a class as a set of 256 bits. */
type Element = number | number[];
const ANY = -1;

const isLiteral = (element: Element): element is number => typeof element === 'number' && element !== ANY;

function accepts(element: Element, byte: number): boolean {
  if (typeof element === 'number') return element === byte || element === ANY;
  return (element[byte >> 5] & (1 << byte)) !== 0;
}

function acceptsAt(segment: Element[], bytes: Buffer, at: number): boolean {
  for (let i = 0; i < segment.length; i++) if (!accepts(segment[i], bytes[at + i])) return false;
  return true;
}

/** Redis on x86 orders a range's ends as C's signed chars, so `[a-\xff]` runs from \xff through 0 to `a`. */
const signed = (byte: number): number => (byte << 24) >> 24;

/** Reads the class whose `[` is just before `start`. One that is never closed takes the rest of the pattern. */
function parseClass(pattern: Uint8Array, start: number): { members: number[]; next: number } {
  const members = [0, 0, 0, 0, 0, 0, 0, 0];
  const negated = pattern[start] === CARET;
  let at = negated ? start + 1 : start;
  while (at < pattern.length && pattern[at] !== CLOSE) {
    const escaped = pattern[at] === BACKSLASH && at + 1 < pattern.length;
    if (escaped) at++;
    const from = signed(pattern[at]);
    if (!escaped && pattern[at + 1] === DASH && at + 2 < pattern.length) at += 2;
    const to = signed(pattern[at++]);
    for (let member = Math.min(from, to); member <= Math.max(from, to); member++) {
      members[(member & 0xff) >> 5] |= 1 << member;
    }
  }
  return { members: negated ? members.map((word) => ~word) : members, next: at + 1 };
}

/** Splits a pattern at its runs of stars. Only the first and the last segment can be empty. */
function parseSegments(pattern: Uint8Array): Element[][] {
  let segment: Element[] = [];
  const segments = [segment];
  for (let at = 0; at < pattern.length;) {
    const byte = pattern[at++];
    if (byte === STAR) {
      while (pattern[at] === STAR) at++;
      segment = [];
      segments.push(segment);
    } else if (byte === OPEN) {
      const { members, next } = parseClass(pattern, at);
      segment.push(members);
      at = next;
    } else if (byte === BACKSLASH && at < pattern.length) {
      segment.push(pattern[at++]);
    } else {
      segment.push(byte === QUESTION_MARK ? ANY : byte);
    }
  }
  return segments;
}

/** Finds a segment that lies between two stars. */
interface Search {
  /** Where the segment's first occurrence within the range ends, or -1. */
  endOfFirst(bytes: Buffer, start: number, end: number): number;
}

/** Knuth-Morris-Pratt: linear in the channel, however long and repetitive the segment is. */
class LiteralSearch implements Search {
  private readonly literal: number[];
  /** For each length of a partial match, the length of the next shorter one that ends at the same byte. */
  private readonly fallback = [0, 0];

  constructor(literal: number[]) {
    this.literal = literal;
    for (let i = 1; i < literal.length; i++) this.fallback.push(this.extend(this.fallback[i], literal[i]));
  }

  endOfFirst(bytes: Buffer, start: number, end: number): number {
    let matched = 0;
    for (let at = start; at < end; at++) {
      matched = this.extend(matched, bytes[at]);
      if (matched === this.literal.length) return at + 1;
    }
    return -1;
  }

  private extend(matched: number, byte: number): number {
    let length = matched;
    while (length > 0 && this.literal[length] !== byte) length = this.fallback[length];
    return this.literal[length] === byte ? length + 1 : 0;
  }
}

const MAX_WORDS = MAX_WILD_ELEMENTS / 32;
// All searches share this scratch and fill in the masks as bytes turn up: a table each would cost 8 KiB a segment.
const masks = new Int32Array(256 * MAX_WORDS);
const hasMask = new Int32Array(256 / 32);
const partialMatches = new Int32Array(MAX_WORDS);

/** Shift-and: bit i says that the first i + 1 elements match up to here, so a byte costs a step per 32 elements. */
class WildSearch implements Search {
  private readonly segment: Element[];

  constructor(segment: Element[]) {
    if (segment.length > MAX_WILD_ELEMENTS) {
      throw new PatternError(
        `a part of a pattern between two '*' that has '?' or '[...]' may match at most ${MAX_WILD_ELEMENTS} bytes, ` +
          `and this one matches ${segment.length}`,
      );
    }
    this.segment = segment;
  }

  endOfFirst(bytes: Buffer, start: number, end: number): number {
    const last = this.segment.length - 1;
    const lastWord = last >> 5;
    for (let i = 0; i < hasMask.length; i++) hasMask[i] = 0;
    for (let word = 0; word <= lastWord; word++) partialMatches[word] = 0;
    for (let at = start; at < end; at++) {
      const mask = this.maskOffset(bytes[at]);
      for (let word = 0, carry = 1; word <= lastWord; word++) {
        const before = partialMatches[word];
        partialMatches[word] = ((before << 1) | carry) & masks[mask + word];
        carry = before >>> 31;
      }
      if ((partialMatches[lastWord] & (1 << last)) !== 0) return at + 1;
    }
    return -1;
  }

  /** Where `masks` has a bit for each element that accepts the byte. */
  private maskOffset(byte: number): number {
    const offset = byte * MAX_WORDS;
    if ((hasMask[byte >> 5] & (1 << byte)) !== 0) return offset;
    hasMask[byte >> 5] |= 1 << byte;
    for (let i = 0; i < this.segment.length; i++) {
      if (i % 32 === 0) masks[offset + (i >> 5)] = 0;
      if (accepts(this.segment[i], byte)) masks[offset + (i >> 5)] |= 1 << i;
    }
    return offset;
  }
}

/**
 * A PSUBSCRIBE pattern, matched as Redis matches it but without backtracking: the first and last segments are
 * pinned to the channel's ends, and taking each one between at its first place leaves the most room for the rest.
 */
export class Glob {
  private readonly segments: Element[][];
  private readonly searches: Search[];
  private readonly minBytes: number;
  private readonly maxBytes: number;

  constructor(pattern: Uint8Array) {
    this.segments = parseSegments(pattern);
    const elementCount = this.segments.reduce((sum, segment) => sum + segment.length, 0);
    const starCount = this.segments.length - 1;
    const hopeless = (this.segments[starCount].length > 0 ? starCount : starCount - 1) > MAX_STARS;
    const inner = hopeless ? [] : this.segments.slice(1, -1);
    this.searches = inner.map((part) => (part.every(isLiteral) ? new LiteralSearch(part) : new WildSearch(part)));
    // In Redis not even `*` matches the empty channel: only the empty pattern does.
    this.minBytes = starCount > 0 ? Math.max(1, elementCount) : elementCount;
    this.maxBytes = starCount > 0 ? Infinity : elementCount;
    if (hopeless) this.maxBytes = 0;
  }

  matches(bytes: Buffer, start: number, end: number): boolean {
    if (end - start < this.minBytes || end - start > this.maxBytes) return false;
    const head = this.segments[0];
    if (!acceptsAt(head, bytes, start)) return false;
    if (this.segments.length === 1) return true;
    const tail = this.segments[this.segments.length - 1];
    const tailStart = end - tail.length;
    if (!acceptsAt(tail, bytes, tailStart)) return false;
    let at = start + head.length;
    for (let i = 0; i < this.searches.length && at >= 0; i++) at = this.searches[i].endOfFirst(bytes, at, tailStart);
    return at >= 0;
  }

  /** The runs of literal bytes, each of which occurs in every channel that matches. */
  *literals(): Generator<number[]> {
    for (const segment of this.segments) {
      let run: number[] = [];
      for (const element of segment) {
        if (isLiteral(element)) {
          run.push(element);
        } else if (run.length > 0) {
          yield run;
          run = [];
        }
      }
      if (run.length > 0) yield run;
    }
  }
}
