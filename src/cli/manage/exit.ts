import { ApiError } from '../../client/api.ts';

export const EXIT = { refused: 1, usage: 2, unreachable: 3, denied: 4, notFound: 5 } as const;

export const EXIT_HELP = `Exit codes of the commands that call the HTTP API:
  0  done                 2  wrong usage    4  login or permission refused
  1  the broker said no   3  no answer      5  no such object`;

/** Ends a command with one line on stderr. */
export class Failure extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

const BY_STATUS: Record<number, number> = {
  0: EXIT.unreachable,
  401: EXIT.denied,
  403: EXIT.denied,
  404: EXIT.notFound,
};

/** Gives undefined for a bug. */
export function exitCodeOf(error: unknown): number | undefined {
  if (error instanceof Failure) return error.exitCode;
  if (error instanceof ApiError) return BY_STATUS[error.status] ?? EXIT.refused;
  // A file that the user named could not be read or written.
  return (error as NodeJS.ErrnoException).syscall === undefined ? undefined : EXIT.usage;
}
