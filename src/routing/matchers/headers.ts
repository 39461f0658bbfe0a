import { AmqpError } from '../../codec/errors.ts';
import { type FieldTable, type FieldValue, TYPE_NAMES, textOf } from '../../codec/field-table.ts';
import { DenseSet } from './dense-set.ts';
import { HeaderConditions } from './header-conditions.ts';
import type { Bound, Matcher, Matches, Routable } from './matcher.ts';

const MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

export function checkHeadersBinding(args: FieldTable): void {
  const field = args.get('x-match');
  const mode = textOf(field);
  if (!field || (mode !== undefined && MODES.includes(mode))) return;
  const value = typeof field.value === 'object' ? '...' : field.value;
  throw new AmqpError(
    'PRECONDITION_FAILED',
    mode === undefined
      ? `Invalid x-match field type ${TYPE_NAMES[field.type]} (value ${value}); expected longstr`
      : `Invalid x-match field value <<"${mode}">>; expected all, any, all-with-x, or any-with-x`,
  );
}

/** A header name and value that at least one binding asks for. */
class Condition<B> {
  /** The `any` bindings that this condition is enough for. */
  readonly satisfies = new DenseSet<Entry<B>>();
  /** The trie's edges that carry this condition, from parent to child. */
  edges: Map<AllNode<B>, AllNode<B>> | undefined;
  bindingCount = 0;
  metByMessage = 0;

  constructor(
    readonly rank: number,
    readonly name: string,
    readonly field: FieldValue,
  ) {}
}

/** Holds the `all` bindings whose conditions, in order of rank, are the path from the root to here. */
class AllNode<B> {
  readonly bindings = new DenseSet<B>();
  readonly children = new DenseSet<AllNode<B>>();

  constructor(
    readonly parent?: AllNode<B>,
    readonly condition?: Condition<B>,
  ) {}
}

interface Entry<B> {
  readonly binding: B;
  readonly conditions: Condition<B>[];
  /** Where an `all` binding is; an `any` binding is under each of its conditions instead. */
  readonly node: AllNode<B> | undefined;
  reportedForMessage: number;
}

/**
 * Looks up the conditions that a message meets, then follows only those. `all` bindings are in a
 * trie, so thousands that share one condition and differ in another are not visited.
 */
export class HeadersMatcher<B extends Bound> implements Matcher<B> {
  readonly readsHeaders = true;
  readonly readsKey = false;
  private readonly conditions = new HeaderConditions<Condition<B>>();
  private readonly entries = new Map<B, Entry<B>>();
  private readonly root = new AllNode<B>();
  private readonly pending: AllNode<B>[] = [];
  private nextRank = 0;
  private messageCount = 0;

  add(binding: B): void {
    if (this.entries.has(binding)) return;
    const mode = textOf(binding.arguments.get('x-match')) ?? 'all';
    const conditions = Array.from(binding.arguments)
      .filter(([name]) => (mode.endsWith('-with-x') ? name !== 'x-match' : !name.startsWith('x-')))
      .map(([name, field]) => this.conditions.intern(name, field, () => new Condition(this.nextRank++, name, field)))
      .sort((a, b) => a.rank - b.rank);
    const node = mode.startsWith('any') ? undefined : this.grow(conditions);
    const entry = { binding, conditions, node, reportedForMessage: 0 };
    this.entries.set(binding, entry);
    node?.bindings.add(binding);
    for (const condition of conditions) {
      condition.bindingCount++;
      if (!node) condition.satisfies.add(entry);
    }
  }

  remove(binding: B): void {
    const entry = this.entries.get(binding);
    if (!entry) return;
    this.entries.delete(binding);
    if (entry.node) {
      entry.node.bindings.delete(binding);
      this.prune(entry.node);
    }
    for (const condition of entry.conditions) {
      condition.satisfies.delete(entry);
      if (--condition.bindingCount === 0) this.conditions.delete(condition.name, condition.field);
    }
    // Leftovers from the last match would keep removed nodes alive.
    this.pending.length = 0;
  }

  match(message: Routable, matches: Matches<B>): void {
    const { headerBytes, headersStart, headersEnd } = message;
    const metCount = headersStart < 0 ? 0 : this.conditions.scan(headerBytes, headersStart, headersEnd);
    this.messageCount++;
    for (let index = 0; index < metCount; index++) {
      const condition = this.conditions.met[index];
      condition.metByMessage = this.messageCount;
      this.reportAny(condition.satisfies.items, matches);
    }
    this.reportAll(metCount, matches);
  }

  private reportAny(entries: readonly Entry<B>[], matches: Matches<B>): void {
    for (let index = 0; index < entries.length; index++) {
      const entry = entries[index];
      if (entry.reportedForMessage === this.messageCount) continue;
      entry.reportedForMessage = this.messageCount;
      matches.add(entry.binding);
    }
  }

  private reportAll(metCount: number, matches: Matches<B>): void {
    const pending = this.pending;
    pending[0] = this.root;
    for (let count = 1; count > 0;) {
      const node = pending[--count];
      node.bindings.reportTo(matches);
      // Either the children or the met conditions can be many, so go through the shorter list.
      const children = node.children.items;
      if (children.length <= metCount) {
        for (let index = 0; index < children.length; index++) {
          if (children[index].condition?.metByMessage === this.messageCount) pending[count++] = children[index];
        }
      } else {
        for (let index = 0; index < metCount; index++) {
          const child = this.conditions.met[index].edges?.get(node);
          if (child !== undefined) pending[count++] = child;
        }
      }
    }
  }

  private grow(conditions: Condition<B>[]): AllNode<B> {
    let node = this.root;
    for (const condition of conditions) {
      condition.edges ??= new Map();
      const child = condition.edges.get(node) ?? new AllNode(node, condition);
      condition.edges.set(node, child);
      node.children.add(child);
      node = child;
    }
    return node;
  }

  private prune(leaf: AllNode<B>): void {
    for (let node = leaf; node.parent && node.bindings.size + node.children.size === 0; node = node.parent) {
      node.parent.children.delete(node);
      node.condition?.edges?.delete(node.parent);
    }
  }
}
