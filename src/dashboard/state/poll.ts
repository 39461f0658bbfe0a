import { useEffect, useState } from 'preact/hooks';
import { type ApiError, isBadLogin, type Query, withQuery } from '../../client/api.ts';
import { Cell } from './cell.ts';
import { expire, reader } from './session.ts';

const INTERVAL_MS = 2000;
/** An answer that was slow to make is asked for less often, so that an open page costs the broker little. */
const REST_FACTOR = 10;
const LONGEST_REST_MS = 15_000;

export const isPaused = new Cell(false);

/** When the broker stopped answering, while it does not. */
export const lostAt = new Cell<number | undefined>(undefined);

const revision = new Cell(0);

/** Makes everything on the page ask again now. */
export function refresh(): void {
  revision.value++;
}

export interface Polled<T> {
  /** The last good answer, which stays while the broker is away or a new query is under way. */
  readonly data?: T;
  readonly error?: ApiError;
}

/** Statuses by which a proxy says that the broker is away. */
const isSilence = ({ status }: ApiError): boolean => status === 0 || status === 502 || status === 504;

/** Keeps asking for a route, one request at a time. With `isLive` false it asks only at first and on `refresh`. */
export function usePoll<T>(route: string | undefined, query: Query = {}, isLive = true): Polled<T> {
  const [state, setState] = useState<Polled<T> & { route?: string }>({});
  const target = route === undefined ? undefined : withQuery(route, query);

  useEffect(() => {
    if (target === undefined) return;
    let timer: number | undefined;
    let turn = 0;

    const ask = async (): Promise<void> => {
      clearTimeout(timer);
      const mine = ++turn;
      const startedAt = performance.now();
      const answer: Polled<T> = await reader()
        .get<T>(target)
        .then(
          (data) => ({ data }),
          (error: ApiError) => ({ error }),
        );
      if (mine !== turn) return;
      const { error } = answer;
      const isLost = error !== undefined && isSilence(error);
      lostAt.value = isLost ? (lostAt.value ?? Date.now()) : undefined;
      if (error && isBadLogin(error)) return expire();
      setState((old) => (isLost && old.route === route && old.data !== undefined ? old : { ...answer, route }));
      const restMs = Math.min(LONGEST_REST_MS, (performance.now() - startedAt) * REST_FACTOR);
      if (isLive || isLost) rest(isLost ? INTERVAL_MS : Math.max(INTERVAL_MS, restMs));
    };
    const rest = (ms: number): void => {
      timer = window.setTimeout(() => (document.hidden || isPaused.value ? rest(INTERVAL_MS / 4) : ask()), ms);
    };

    void ask();
    const unwatch = revision.watch(ask);
    return () => {
      turn++;
      clearTimeout(timer);
      unwatch();
    };
  }, [target, isLive]);

  return state.route === route ? state : {};
}
