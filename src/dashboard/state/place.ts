/** Where the user is. It lives in the URL's fragment, so every view can be linked to and the Back button works. */
import { type Query, withQuery } from '../../client/api.ts';
import { Cell } from './cell.ts';

export interface Place {
  readonly segments: string[];
  readonly query: URLSearchParams;
}

function read(): Place {
  const [route, search] = location.hash.replace(/^#\/?/, '').split('?');
  const query = new URLSearchParams(search);
  try {
    return { segments: route.split('/').map(decodeURIComponent), query };
  } catch {
    return { segments: [route], query };
  }
}

export const place = new Cell(read());

addEventListener('hashchange', () => {
  place.value = read();
});

export const linkTo = (...segments: string[]): string => `#/${segments.map(encodeURIComponent).join('/')}`;

export function goTo(...segments: string[]): void {
  location.hash = linkTo(...segments);
}

/** Changes a view's filter, order or page without a new entry in the history. */
export function adjust(change: Query): void {
  const { segments, query } = place.value;
  history.replaceState(null, '', withQuery(linkTo(...segments), { ...Object.fromEntries(query), ...change }));
  place.value = read();
}
