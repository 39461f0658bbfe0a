/** Links to the broker's objects, and the columns that many tables share. */
import { exchangeName } from '../../client/actions.ts';
import { traitsOf } from '../../client/describe.ts';
import { textOf } from '../../client/format.ts';
import type { Exchange, Queue, Table } from '../../client/shapes.ts';
import { linkTo } from '../state/place.ts';
import { scope } from '../state/session.ts';
import { Badge } from './layout.tsx';
import type { Column } from './table.tsx';

/** `bdi` keeps a name's direction marks from rearranging what stands around it. */
export function Name({ text, to }: { text: string; to?: string[] }) {
  const name = (
    <bdi class="name" title={text}>
      {text}
    </bdi>
  );
  return to ? <a href={linkTo(...to)}>{name}</a> : name;
}

type Located = { vhost: string; name: string };

export const QueueLink = ({ vhost, name }: Located) => <Name text={name} to={['queues', vhost, name]} />;

export const ExchangeLink = ({ vhost, name }: Located) => (
  <Name text={exchangeName(name)} to={['exchanges', vhost, exchangeName(name)]} />
);

export const ConnectionLink = ({ name }: { name?: string }) =>
  name ? <Name text={name} to={['connections', name]} /> : null;

/** Shown only while the listings cover every vhost. */
export const vhostColumn = (): Column<{ vhost: string }> | false =>
  scope.value === undefined && {
    title: 'Vhost',
    sort: 'vhost',
    cell: ({ vhost }) => (
      <span class="muted">
        <Name text={vhost} />
      </span>
    ),
  };

export function Pairs({ of = {} }: { of?: Table }) {
  const entries = Object.entries(of);
  if (entries.length === 0) return <span class="faint">none</span>;
  return (
    <ul class="pairs">
      {entries.map(([key, value]) => (
        <li key={key}>
          <bdi>{key}</bdi> <bdi>{textOf(value)}</bdi>
        </li>
      ))}
    </ul>
  );
}

const ARGUMENT_WORDS: Record<string, string> = {
  'x-message-ttl': 'TTL',
  'x-expires': 'expires',
  'x-max-length': 'limit',
  'x-max-length-bytes': 'byte limit',
  'x-dead-letter-exchange': 'DLX',
  'x-max-priority': 'priority',
  'x-single-active-consumer': 'single active',
  'x-message-groups': 'groups',
  'x-retry-delay': 'retry',
  'alternate-exchange': 'alternate',
};

export function Features({ of }: { of: Queue | Exchange }) {
  return (
    <span class="badges">
      {traitsOf(of).map((trait) => (
        <Badge key={trait}>{trait}</Badge>
      ))}
      {Object.entries(ARGUMENT_WORDS).map(
        ([key, word]) =>
          key in of.arguments &&
          of.arguments[key] !== false && (
            <Badge key={key} title={`${key} = ${textOf(of.arguments[key])}`}>
              {word}
            </Badge>
          ),
      )}
      {of.policy && (
        <Badge tone="accent" title="Policy">
          <Name text={of.policy} />
        </Badge>
      )}
    </span>
  );
}
