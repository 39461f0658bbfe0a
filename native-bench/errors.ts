/** A mistake in the arguments or in a workload file. Its message is printed alone. */
export class UsageError extends Error {
  override readonly name: string = 'UsageError';
}

/** The broker lacks what the workload needs, so it is skipped. */
export class Unsupported extends Error {}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
