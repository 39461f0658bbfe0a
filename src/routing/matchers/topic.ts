import { ByteMap } from '../byte-map.ts';
import { DenseSet } from './dense-set.ts';
import type { Bound, Matcher, Matches, Routable } from './matcher.ts';

const DOT = 0x2e;
const ONE_WORD = '*';
const ANY_WORDS = '#';

/** As in RabbitMQ, the empty key has no words, but `a..b` and `.` have empty ones. */
function wordsOf(pattern: string): string[] {
  return pattern === '' ? [] : pattern.split('.');
}

/** The patterns that share a prefix. Parts are made when needed and dropped when empty. */
class TopicNode<B> {
  literals: ByteMap<TopicNode<B>> | undefined;
  oneWord: TopicNode<B> | undefined;
  anyWords: TopicNode<B> | undefined;
  bindings: DenseSet<B> | undefined;
  reachedAtStep = 0;

  /** `repeats` is true after a `#`, which can take the next word and stay where it is. */
  constructor(readonly repeats: boolean) {}

  get isEmpty(): boolean {
    return !(this.bindings || this.literals || this.oneWord || this.anyWords);
  }

  child(word: string): TopicNode<B> | undefined {
    if (word === ONE_WORD) return this.oneWord;
    if (word === ANY_WORDS) return this.anyWords;
    const key = Buffer.from(word);
    return this.literals?.get(key, 0, key.length);
  }

  addChild(word: string): TopicNode<B> {
    const child = new TopicNode<B>(word === ANY_WORDS);
    if (word === ONE_WORD) this.oneWord = child;
    else if (word === ANY_WORDS) this.anyWords = child;
    else {
      const key = Buffer.from(word);
      this.literals ??= new ByteMap();
      this.literals.set(key, 0, key.length, child);
    }
    return child;
  }

  removeChild(word: string): void {
    if (word === ONE_WORD) this.oneWord = undefined;
    else if (word === ANY_WORDS) this.anyWords = undefined;
    else {
      const key = Buffer.from(word);
      this.literals?.delete(key, 0, key.length);
      if (this.literals?.size === 0) this.literals = undefined;
    }
  }
}

/**
 * A trie of patterns, run as an automaton: every live node advances together, a word at a time.
 * A node is live at most once per word, so no mix of `#`s can make matching backtrack.
 */
export class TopicMatcher<B extends Bound> implements Matcher<B> {
  readonly readsHeaders = false;
  readonly readsKey = true;
  private readonly root = new TopicNode<B>(false);
  private live: TopicNode<B>[] = [];
  private reached: TopicNode<B>[] = [];
  private reachedCount = 0;
  private step = 0;

  add(binding: B): void {
    let node = this.root;
    for (const word of wordsOf(binding.routingKey)) node = node.child(word) ?? node.addChild(word);
    node.bindings ??= new DenseSet();
    node.bindings.add(binding);
  }

  remove(binding: B): void {
    this.removeBelow(this.root, wordsOf(binding.routingKey), 0, binding);
    // Leftovers from the last match would keep removed nodes alive.
    this.live.length = this.reached.length = 0;
  }

  match(message: Routable, matches: Matches<B>): void {
    const { bytes, keyStart, keyEnd } = message;
    this.beginStep();
    this.reach(this.root);
    if (keyStart < keyEnd) {
      for (let start = keyStart; start <= keyEnd && this.reachedCount > 0;) {
        let end = start;
        while (end < keyEnd && bytes[end] !== DOT) end++;
        this.advance(bytes, start, end);
        start = end + 1;
      }
    }
    for (let index = 0; index < this.reachedCount; index++) this.reached[index].bindings?.reportTo(matches);
  }

  private removeBelow(node: TopicNode<B>, words: string[], depth: number, binding: B): void {
    if (depth === words.length) {
      node.bindings?.delete(binding);
      if (node.bindings?.size === 0) node.bindings = undefined;
      return;
    }
    const child = node.child(words[depth]);
    if (!child) return;
    this.removeBelow(child, words, depth + 1, binding);
    if (child.isEmpty) node.removeChild(words[depth]);
  }

  private beginStep(): void {
    this.step++;
    this.reachedCount = 0;
  }

  private advance(bytes: Buffer, wordStart: number, wordEnd: number): void {
    const live = this.reached;
    const liveCount = this.reachedCount;
    this.reached = this.live;
    this.live = live;
    this.beginStep();
    for (let index = 0; index < liveCount; index++) {
      const node = live[index];
      if (node.repeats) this.reach(node);
      this.reach(node.oneWord);
      this.reach(node.literals?.get(bytes, wordStart, wordEnd));
    }
  }

  /** A `#` may take no words, so reaching a node reaches the run of `#`s below it too. */
  private reach(first: TopicNode<B> | undefined): void {
    for (let node = first; node !== undefined && node.reachedAtStep !== this.step; node = node.anyWords) {
      node.reachedAtStep = this.step;
      this.reached[this.reachedCount++] = node;
    }
  }
}
