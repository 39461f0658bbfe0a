/** Places the brokers on rings around this one, a ring for each hop, so that the map holds still between answers. */
import type { BrokerStatus, LinkStatus, NetworkStatus } from '../../network/status.ts';

export interface Spot {
  readonly broker: BrokerStatus;
  readonly x: number;
  readonly y: number;
}

export interface Edge {
  readonly from: Spot;
  readonly to: Spot;
  /** Known only for this broker's own links. */
  readonly link?: LinkStatus;
}

const RING_GAP = 230;
/** The rings are ellipses, as a page is wider than it is high. */
const FLATTENING = 0.62;
/** The least distance along a ring from one broker to the next. */
const ROOM = 170;

interface Branch {
  readonly broker: BrokerStatus;
  readonly depth: number;
  readonly children: Branch[];
}

/** Links both ways, whichever end told of them, and this broker's dead ones too. */
function adjacency({ name, brokers, links }: NetworkStatus): Map<string, Set<string>> {
  const near = new Map(brokers.map((broker) => [broker.name, new Set<string>()]));
  const pairs = [
    ...brokers.flatMap((broker) => broker.neighbours.map((other) => [broker.name, other])),
    ...links.map((link) => [name, link.name]),
  ];
  for (const [a, b] of pairs) {
    if (!near.has(a) || !near.has(b)) continue;
    near.get(a)?.add(b);
    near.get(b)?.add(a);
  }
  return near;
}

/** Breadth first. Brokers that no link leads to hang from the root. */
function treeOf(status: NetworkStatus, near: Map<string, Set<string>>): Branch[] {
  const waiting = new Map(
    status.brokers.toSorted((a, b) => a.name.localeCompare(b.name)).map((each) => [each.name, each]),
  );
  const branches: Branch[] = [];
  const attach = (broker: BrokerStatus, parent?: Branch): void => {
    const branch = { broker, depth: parent ? parent.depth + 1 : 0, children: [] };
    waiting.delete(broker.name);
    parent?.children.push(branch);
    branches.push(branch);
  };
  attach(waiting.get(status.name) as BrokerStatus);
  for (const branch of branches) {
    for (const broker of waiting.values()) if (near.get(branch.broker.name)?.has(broker.name)) attach(broker, branch);
  }
  for (const broker of waiting.values()) attach(broker, branches[0]);
  return branches;
}

const leavesOf = ({ children }: Branch): number => children.reduce((sum, child) => sum + leavesOf(child), 0) || 1;

export function layOut(status: NetworkStatus): { spots: Spot[]; edges: Edge[] } {
  const near = adjacency(status);
  const [root] = treeOf(status, near);
  const leaves = leavesOf(root);
  // Two neighbours on opposite sides would have a link between them run through the middle.
  const leafAngle = (2 * Math.PI) / Math.max(leaves, 3);
  const firstRing = Math.max(RING_GAP, ROOM / leafAngle);
  const spots = new Map<string, Spot>();

  const place = (branch: Branch, firstLeaf: number): void => {
    const middle = firstLeaf + (leavesOf(branch) - leaves) / 2;
    const angle = middle * leafAngle * (leaves === 2 ? 0.55 : 1);
    const radius = branch.depth === 0 ? 0 : firstRing + (branch.depth - 1) * RING_GAP;
    spots.set(branch.broker.name, {
      broker: branch.broker,
      x: radius * Math.cos(angle),
      y: radius * Math.sin(angle) * FLATTENING,
    });
    let next = firstLeaf;
    for (const child of branch.children) {
      place(child, next);
      next += leavesOf(child);
    }
  };
  place(root, 0);

  const linkBetween = (a: string, b: string) =>
    status.links.find(({ name }) => (a === status.name && b === name) || (b === status.name && a === name));
  const edges = [...near].flatMap(([a, others]) =>
    [...others]
      .filter((b) => a < b)
      .map((b) => ({ from: spots.get(a) as Spot, to: spots.get(b) as Spot, link: linkBetween(a, b) })),
  );
  return { spots: [...spots.values()], edges };
}
