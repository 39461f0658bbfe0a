import { counted, rate } from '../../client/format.ts';
import type { NetworkStatus } from '../../network/status.ts';
import { type Edge, layOut, type Spot } from './network-layout.ts';

/** Messages a second over each link, by neighbour. */
export type Traffic = ReadonlyMap<string, { sent: number; received: number }>;

const BOX = { width: 128, height: 50 };
const MARGIN = 36;
const LONGEST_NAME = 15;

export function NetworkMap({ status, traffic }: { status: NetworkStatus; traffic: Traffic }) {
  const { spots, edges } = layOut(status);
  const [left, width] = extent(
    spots.map(({ x }) => x),
    BOX.width,
  );
  const [top, height] = extent(
    spots.map(({ y }) => y),
    BOX.height,
  );
  return (
    <svg
      class="map"
      viewBox={`${left} ${top} ${width} ${height}`}
      width={width}
      role="img"
      aria-label="Map of the network"
    >
      {edges.map((edge) => (
        <Wire key={JSON.stringify([edge.from.broker.name, edge.to.broker.name])} edge={edge} traffic={traffic} />
      ))}
      {spots.map((spot) => (
        <Box key={spot.broker.name} spot={spot} isHere={spot.broker.name === status.name} />
      ))}
    </svg>
  );
}

function extent(centres: number[], size: number): [start: number, length: number] {
  const least = Math.min(...centres);
  return [least - size / 2 - MARGIN, Math.max(...centres) - least + size + 2 * MARGIN];
}

function Wire({ edge: { from, to, link }, traffic }: { edge: Edge; traffic: Traffic }) {
  const { sent = 0, received = 0 } = (link && traffic.get(link.name)) ?? {};
  const isDown = link ? !link.up : from.broker.hops === null || to.broker.hops === null;
  // The dashes of a busy link run the way that most of its messages go.
  const [start, end] = (link?.name === to.broker.name) === sent >= received ? [from, to] : [to, from];
  const label = link && (isDown ? 'down' : sent + received > 0 && rate(sent + received));
  return (
    <g class={`wire ${isDown ? 'down' : sent + received > 0 ? 'busy' : ''}`}>
      <line x1={start.x} y1={start.y} x2={end.x} y2={end.y} />
      {label && (
        <text x={(from.x + to.x) / 2} y={(from.y + to.y) / 2 - 9}>
          {label}
        </text>
      )}
    </g>
  );
}

function Box({ spot: { broker, x, y }, isHere }: { spot: Spot; isHere: boolean }) {
  const { name, hops, queues } = broker;
  return (
    <g class={`broker ${isHere ? 'here' : hops === null ? 'down' : ''}`} transform={`translate(${x} ${y})`}>
      <title>{name}</title>
      <rect x={-BOX.width / 2} y={-BOX.height / 2} rx="12" {...BOX} />
      <text y="-3">{name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name}</text>
      <text y="14" class="note">
        {hops === null ? 'unreachable' : counted(queues, 'queue')}
      </text>
    </g>
  );
}
