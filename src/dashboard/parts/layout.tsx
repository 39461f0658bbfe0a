/** The pieces that every page is laid out with. */
import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import { linkTo } from '../state/place.ts';
import type { Polled } from '../state/poll.ts';
import { Icon } from './icon.tsx';

export type Tone = 'good' | 'warn' | 'bad' | 'accent' | 'plain';

interface HeadingProps {
  title: string;
  /** The listing that this page is one item of. */
  parent?: string;
  /** Under the title. */
  about?: ComponentChildren;
  /** Buttons. */
  children?: ComponentChildren;
}

export function Heading({ title, parent, about, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · Leveret`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {parent && (
          <a class="parent" href={linkTo(parent.toLowerCase())}>
            <Icon name="left" />
            {parent}
          </a>
        )}
        <h1>{title}</h1>
        {about && <div class="about">{about}</div>}
      </div>
      <div class="buttons">{children}</div>
    </header>
  );
}

export function Card({
  title,
  aside,
  children,
}: {
  title?: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card" aria-label={title}>
      {(title || aside) && (
        <header>
          {title && <h2>{title}</h2>}
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function Figure({ label, value, note }: { label: string; value: string; note?: string }) {
  return (
    <div class="figure">
      <dt>{label}</dt>
      <dd>
        <strong>{value}</strong>
        {note && <span>{note}</span>}
      </dd>
    </div>
  );
}

/** Labels and values, without those that have none. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const known = Object.entries(of).filter(([, value]) => value !== undefined && value !== null && value !== '');
  return (
    <dl class="facts">
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Badge({
  tone = 'plain',
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ComponentChildren;
}) {
  return (
    <span class={`badge ${tone}`} title={title}>
      {children}
    </span>
  );
}

export function Notice({ tone = 'bad', children }: { tone?: Tone; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role="alert">
      <Icon name="alert" />
      <div>{children}</div>
    </div>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

/** Shows an answer, or why there is none. */
export function Loaded<T>({ from, children }: { from: Polled<T>; children: (data: T) => ComponentChildren }) {
  const { data, error } = from;
  if (error) return <Notice>{error.status === 404 ? 'This does not exist, or not any more.' : error.message}</Notice>;
  return data === undefined ? <Empty>Loading…</Empty> : children(data);
}

interface TabsProps {
  base: string[];
  tabs: string[];
  current: string;
  children?: ComponentChildren;
}

export function Tabs({ base, tabs, current, children }: TabsProps) {
  return (
    <div class="tabs">
      <nav aria-label="Views">
        {tabs.map((tab) => (
          <a key={tab} href={linkTo(...base, tab)} aria-current={tab === current ? 'page' : undefined}>
            {tab[0].toUpperCase() + tab.slice(1)}
          </a>
        ))}
      </nav>
      {children}
    </div>
  );
}

export function Meter({ label, share, text, tone }: { label: string; share: number; text: string; tone?: Tone }) {
  return (
    <div class={`meter ${tone ?? ''}`}>
      <progress aria-label={label} value={Math.min(1, share || 0)} />
      <span>{text}</span>
    </div>
  );
}
