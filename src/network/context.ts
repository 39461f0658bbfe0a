import type { ToDock } from '../queue/network/records.ts';
import type { WorkerContext } from '../transport/context.ts';

/** What the worker that has the links gives them to work with. */
export interface LinkContext
  extends Pick<
    WorkerContext,
    'settings' | 'clock' | 'arena' | 'catalog' | 'switchboard' | 'log' | 'space' | 'memory' | 'catchUp' | 'edit'
  > {
  /** Indexed by partition. */
  readonly docks: readonly ToDock[];
}
