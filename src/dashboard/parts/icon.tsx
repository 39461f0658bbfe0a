/** Outlines on a grid of 20. */
const OUTLINES = {
  overview: 'M2.5 10.5h3l2.5-6 4 11 2.5-5h3',
  queues: 'M3 5h14M3 10h14M3 15h8M15 13l2 2-2 2',
  exchanges: 'M2.5 10h5c4 0 3-5.5 7-5.5h3M7.5 10h10M7.5 10c4 0 3 5.5 7 5.5h3',
  connections: 'M7 2.5v4M13 2.5v4M4.5 6.5h11v3a5.5 5 0 0 1-11 0zM10 14.5v3',
  pubsub:
    'M10 9.5v1M7 7a4.2 4.2 0 0 0 0 6M13 7a4.2 4.2 0 0 1 0 6M4.5 4.5a7.8 7.8 0 0 0 0 11M15.5 4.5a7.8 7.8 0 0 1 0 11',
  network:
    'M10 2.5a2 2 0 1 0 .01 0M4.5 13a2 2 0 1 0 .01 0M15.5 13a2 2 0 1 0 .01 0M9 6.5l-3.5 6.5M11 6.5l3.5 6.5M6.5 15h7',
  cluster: 'M3.5 3.5h13v5h-13zM3.5 11.5h13v5h-13zM6.5 6h.1M6.5 14h.1',
  users: 'M10 3a3.2 3.2 0 1 0 .01 0M3.5 17c.5-6 12.5-6 13 0',
  vhosts: 'M10 2.5l7.5 4-7.5 4-7.5-4zM2.5 10l7.5 4 7.5-4M2.5 13.5l7.5 4 7.5-4',
  policies: 'M3 6h7M14 6h3M3 14h3M10 14h7M12 4a2 2 0 1 0 .01 0M8 12a2 2 0 1 0 .01 0',
  sun: 'M10 6.8a3.2 3.2 0 1 0 .01 0M10 2v1.5M10 16.5V18M2 10h1.5M16.5 10H18M4.3 4.3l1 1M14.7 14.7l1 1M4.3 15.7l1-1M14.7 5.3l1-1',
  moon: 'M16.5 12A7 7 0 1 1 8 3.5a6 6 0 0 0 8.5 8.5z',
  leave: 'M8 3.5H4v13h4M8.5 10H17M14 7l3 3-3 3',
  search: 'M9 3.5a5.5 5.5 0 1 0 .01 0M13 13l4 4',
  plus: 'M10 4.5v11M4.5 10h11',
  left: 'M12 5l-5 5 5 5',
  right: 'M8 5l5 5-5 5',
  alert: 'M10 3l8 13.5H2zM10 8.5v3.5M10 14.3v.1',
};

export type IconName = keyof typeof OUTLINES;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={OUTLINES[name]} />
    </svg>
  );
}
