/** What an import answers. It imports nothing, so that clients in a browser can use it. */

/** The lists of a definitions file, in the order in which they are loaded. */
export const SECTIONS = [
  'vhosts',
  'users',
  'permissions',
  'topic_permissions',
  'global_parameters',
  'parameters',
  'policies',
  'exchanges',
  'queues',
  'bindings',
] as const;

export type Section = (typeof SECTIONS)[number];

export interface Finding {
  readonly what: string;
  readonly why: string;
}

export interface ImportReport {
  /** False for a refusal and for a dry run. */
  readonly imported: boolean;
  /** How many entries of each list were not so already. */
  readonly changed: { readonly [S in Section]?: number };
  /** What cannot be honoured. A partial import leaves exactly this out. */
  readonly problems: readonly Finding[];
  /** What is loaded, but does not do what it does in RabbitMQ. */
  readonly notes: readonly Finding[];
}
