import { useEffect } from 'preact/hooks';
import type { Vhost } from '../client/shapes.ts';
import { Icon, type IconName } from './parts/icon.tsx';
import { Name } from './parts/names.tsx';
import { useCell } from './state/cell.ts';
import { adjust, linkTo } from './state/place.ts';
import { isPaused, lostAt, usePoll } from './state/poll.ts';
import { has, logOut, type Role, scope, session } from './state/session.ts';
import { flipTheme, isDark } from './state/theme.ts';

const SECTIONS: { id: IconName; title: string; role?: Role }[] = [
  { id: 'overview', title: 'Overview' },
  { id: 'queues', title: 'Queues' },
  { id: 'exchanges', title: 'Exchanges' },
  { id: 'connections', title: 'Connections' },
  { id: 'pubsub', title: 'Pub/Sub', role: 'monitoring' },
  { id: 'network', title: 'Network', role: 'monitoring' },
  { id: 'cluster', title: 'Cluster', role: 'monitoring' },
  { id: 'policies', title: 'Policies' },
  { id: 'users', title: 'Users', role: 'administrator' },
  { id: 'vhosts', title: 'Vhosts', role: 'administrator' },
];

export function Sidebar({ section }: { section: string }) {
  const dark = useCell(isDark);
  return (
    <aside class="sidebar">
      <a class="brand" href={linkTo('overview')}>
        <img src="icon.svg" alt="" width="28" height="28" />
        Leveret
      </a>
      <ScopeChoice />
      <nav aria-label="Sections">
        {SECTIONS.filter(({ role }) => role === undefined || has(role)).map(({ id, title }) => (
          <a key={id} href={linkTo(id)} aria-current={id === section ? 'page' : undefined}>
            <Icon name={id} />
            {title}
          </a>
        ))}
      </nav>
      <footer>
        <Pulse />
        <div class="account">
          <Name text={session.value?.name ?? ''} />
          <IconButton label={dark ? 'Light theme' : 'Dark theme'} icon={dark ? 'sun' : 'moon'} onClick={flipTheme} />
          <IconButton label="Log out" icon="leave" onClick={logOut} />
        </div>
      </footer>
    </aside>
  );
}

function IconButton({ label, icon, onClick }: { label: string; icon: IconName; onClick: () => void }) {
  return (
    <button type="button" class="square quiet" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

function ScopeChoice() {
  const vhosts = usePoll<Vhost[]>('vhosts', { columns: 'name' }, false).data;
  const choose = (name: string) => {
    adjust({ page: undefined });
    scope.value = name || undefined;
  };
  useEffect(() => {
    if (vhosts?.every(({ name }) => name !== scope.value)) scope.value = undefined;
  }, [vhosts]);
  return (
    <select aria-label="Vhost shown" value={scope.value ?? ''} onChange={(event) => choose(event.currentTarget.value)}>
      <option value="">All vhosts</option>
      {vhosts?.map(({ name }) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}

function Pulse() {
  const paused = useCell(isPaused);
  const isLost = useCell(lostAt) !== undefined;
  const flip = () => {
    isPaused.value = !paused;
  };
  return (
    <button
      type="button"
      class={`pulse quiet ${paused ? 'warn' : isLost ? 'bad' : 'good'}`}
      title={paused ? 'Resume updates' : 'Pause updates'}
      onClick={flip}
    >
      {paused ? 'Paused' : isLost ? 'No connection' : 'Live'}
    </button>
  );
}
