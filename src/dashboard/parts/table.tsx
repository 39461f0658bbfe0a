import type { ComponentChildren } from 'preact';
import { count } from '../../client/format.ts';
import { Icon } from './icon.tsx';
import { Empty } from './layout.tsx';

export interface Column<T> {
  /** Empty for the column of buttons. */
  readonly title: string;
  readonly cell: (row: T) => ComponentChildren;
  readonly isFigure?: boolean;
  /** The field that the API sorts this column by. */
  readonly sort?: string;
}

/** A column that is false is left out. */
export type Columns<T> = (Column<T> | false)[];

/** A column of numbers, in which zeros fade so that the rest stand out. */
export function figures<T>(
  title: string,
  read: (row: T) => number | undefined,
  format = count,
  sort?: string,
): Column<T> {
  return {
    title,
    sort,
    isFigure: true,
    cell: (row) => <span class={read(row) ? '' : 'faint'}>{format(read(row))}</span>,
  };
}

export interface Order {
  readonly field: string;
  readonly isReversed: boolean;
}

export interface TableProps<T> {
  columns: Columns<T>;
  /** Keeps the focus on a row's link or button when rows move. */
  keyOf: (row: T) => unknown[];
  empty: ComponentChildren;
}

interface Sorting {
  order?: Order;
  onOrder?: (order: Order) => void;
}

export function Table<T>({ rows, columns, keyOf, empty, ...sorting }: TableProps<T> & Sorting & { rows: T[] }) {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>
            {shown.map((column) => (
              <Header key={column.title} column={column} {...sorting} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={JSON.stringify(keyOf(row))}>
              {shown.map(({ title, cell, isFigure }) => (
                <td key={title} class={isFigure || !title ? 'right' : undefined}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Header<T>({ column: { title, sort, isFigure = false }, order, onOrder }: Sorting & { column: Column<T> }) {
  const isSorted = order !== undefined && order.field === sort;
  const direction = order?.isReversed ? 'descending' : 'ascending';
  return (
    <th scope="col" class={isFigure ? 'right' : undefined} aria-sort={isSorted ? direction : undefined}>
      {sort && onOrder ? (
        <button
          type="button"
          onClick={() => onOrder({ field: sort, isReversed: isSorted ? !order.isReversed : isFigure })}
        >
          {title}
        </button>
      ) : (
        title || <span class="unseen">Actions</span>
      )}
    </th>
  );
}

export const PAGE_SIZE = 50;

interface PagerProps {
  page: number;
  total: number;
  size?: number;
  onPage: (page: number) => void;
}

export function Pager({ page, total, size = PAGE_SIZE, onPage }: PagerProps) {
  if (page === 1 && total <= size) return null;
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  const step = (label: string, icon: 'left' | 'right', to: number, isPossible: boolean) => (
    <button
      type="button"
      class="square"
      aria-label={label}
      aria-disabled={!isPossible}
      onClick={() => isPossible && onPage(to)}
    >
      <Icon name={icon} />
    </button>
  );
  return (
    <footer class="pager">
      <span>
        {count(Math.min(total, (page - 1) * size + 1))}–{count(Math.min(total, page * size))} of {count(total)}
      </span>
      {step('Previous page', 'left', page - 1, page > 1)}
      {step('Next page', 'right', page + 1, page * size < total)}
    </footer>
  );
}
