/** Tables with a filter and pages, so that the page never holds more than a screen or two of rows. */
import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { count } from '../../client/format.ts';
import type { Page } from '../../client/shapes.ts';
import { useCell } from '../state/cell.ts';
import { adjust, place } from '../state/place.ts';
import { type Polled, usePoll } from '../state/poll.ts';
import { Icon } from './icon.tsx';
import { Card, Loaded } from './layout.tsx';
import { PAGE_SIZE, Pager, Table, type TableProps } from './table.tsx';

const TYPING_PAUSE_MS = 150;
const NO_MATCH = 'Nothing matches the filter.';

function Filter({ label, value, onChange }: { label: string; value: string; onChange: (text: string) => void }) {
  const [typed, setTyped] = useState(value);
  const sent = useRef(value);
  // A value that only echoes what was sent must not undo the keys typed since.
  useEffect(() => {
    if (value !== sent.current) setTyped(value);
    sent.current = value;
  }, [value]);
  useEffect(() => {
    if (typed === sent.current) return;
    const timer = setTimeout(() => {
      sent.current = typed;
      onChange(typed);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <label class="filter">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <kbd>/</kbd>
    </label>
  );
}

/** A page's main table, which the broker filters, sorts and pages. Its state is in the URL. */
export function PagedListing<T>({ route, noun, ...table }: TableProps<T> & { route: string; noun: string }) {
  const { query } = useCell(place);
  const name = query.get('name') ?? '';
  const page = Math.max(1, Number.parseInt(query.get('page') ?? '', 10) || 1);
  const order = { field: query.get('sort') ?? 'name', isReversed: query.has('reverse') };
  const polled = usePoll<Page<T>>(route, {
    page,
    page_size: PAGE_SIZE,
    name: name || undefined,
    sort: order.field,
    sort_reverse: order.isReversed,
  });

  const { data, error } = polled;
  // The list has shrunk, and the broker refuses a page beyond its end.
  useEffect(() => {
    if (error?.status === 400 && page > 1) adjust({ page: undefined });
  }, [error]);

  const filter = (
    <Filter
      label={`Filter ${noun}`}
      value={name}
      onChange={(text) => adjust({ name: text || undefined, page: undefined })}
    />
  );
  const tally = data && `${name ? `${count(data.filtered_count)} of ` : ''}${count(data.total_count)} in all`;
  return (
    <Card
      aside={
        <>
          {filter}
          <span class="muted">{tally}</span>
        </>
      }
    >
      <Loaded from={polled}>
        {({ items, filtered_count }) => (
          <>
            <Table
              {...table}
              rows={items}
              empty={name ? NO_MATCH : table.empty}
              order={order}
              onOrder={({ field, isReversed }) =>
                adjust({ sort: field, reverse: isReversed || undefined, page: undefined })
              }
            />
            <Pager page={page} total={filtered_count} onPage={(to) => adjust({ page: to })} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

/** Fewer rows are quicker to read than to filter. */
const WORTH_A_FILTER = 10;

interface ListingProps<T> extends TableProps<T> {
  title: string;
  from: Polled<T[]>;
  children?: ComponentChildren;
}

/** A table that the broker gives whole. The filter looks in the rows' keys. */
export function Listing<T>({ title, from, children, ...table }: ListingProps<T>) {
  const [filter, setFilter] = useState('');
  const [wanted, setPage] = useState(1);
  const all = from.data ?? [];
  const needle = filter.toLowerCase();
  const rows = needle ? all.filter((row) => table.keyOf(row).join('\n').toLowerCase().includes(needle)) : all;
  const page = Math.max(1, Math.min(wanted, Math.ceil(rows.length / PAGE_SIZE)));
  const aside = (
    <div class="buttons">
      {(filter || all.length > WORTH_A_FILTER) && (
        <Filter label={`Filter ${title.toLowerCase()}`} value={filter} onChange={setFilter} />
      )}
      {children}
    </div>
  );
  return (
    <Card title={title} aside={aside}>
      <Loaded from={from}>
        {() => (
          <Table
            {...table}
            rows={rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)}
            empty={filter ? NO_MATCH : table.empty}
          />
        )}
      </Loaded>
      <Pager page={page} total={rows.length} onPage={setPage} />
    </Card>
  );
}
