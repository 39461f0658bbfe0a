import { badRequest } from './errors.ts';
import type { Route } from './route.ts';

interface Node {
  readonly fixed: Map<string, Node>;
  variable?: Node;
  readonly routes: Map<string, Entry>;
}

interface Entry {
  readonly route: Route;
  /** The parameters' names and the segments that they stand in. */
  readonly names: [name: string, index: number][];
}

export interface Match {
  /** Undefined if the path has only other methods. */
  readonly route: Route | undefined;
  readonly params: Record<string, string>;
  readonly methods: Iterable<string>;
}

const newNode = (): Node => ({ fixed: new Map(), routes: new Map() });

function decode(segment: string): string {
  try {
    return segment.includes('%') ? decodeURIComponent(segment) : segment;
  } catch {
    throw badRequest('the path is not percent-encoded UTF-8');
  }
}

/** Finds the route of a path. A fixed segment is preferred to a parameter. */
export class Router {
  private readonly root = newNode();

  constructor(routes: readonly Route[]) {
    for (const route of routes) {
      let node = this.root;
      const names: Entry['names'] = [];
      for (const [index, segment] of route.path.slice(1).split('/').entries()) {
        if (segment.startsWith(':')) {
          names.push([segment.slice(1), index]);
          node = node.variable ??= newNode();
        } else node = node.fixed.get(segment) ?? (node.fixed.set(segment, newNode()).get(segment) as Node);
      }
      node.routes.set(route.method, { route, names });
    }
  }

  /** `path` has no leading slash. One trailing slash is ignored. */
  match(method: string, path: string): Match | undefined {
    const segments = (path.endsWith('/') ? path.slice(0, -1) : path).split('/');
    // No name is empty, and an empty queue name would have the broker make one up.
    if (segments.includes('')) return undefined;
    const nodes: Node[] = [];
    collect(this.root, segments, 0, nodes);
    if (nodes.length === 0) return undefined;
    const node = nodes.find(({ routes }) => routes.has(method)) ?? nodes[0];
    const entry = node.routes.get(method);
    const params: Record<string, string> = {};
    for (const [name, index] of entry?.names ?? []) params[name] = decode(segments[index]);
    return { route: entry?.route, params, methods: node.routes.keys() };
  }
}

function collect(node: Node | undefined, segments: string[], index: number, found: Node[]): void {
  if (node === undefined) return;
  if (index < segments.length) {
    collect(node.fixed.get(segments[index]), segments, index + 1, found);
    collect(node.variable, segments, index + 1, found);
  } else if (node.routes.size > 0) found.push(node);
}
