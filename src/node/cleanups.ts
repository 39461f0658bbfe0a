/** What has been started so far, to be undone in reverse order. */
export class Cleanups {
  private readonly steps: (() => unknown)[] = [];
  private running: Promise<void> | undefined;

  /** Gives `part` back. */
  add<T>(part: T, undo: (part: T) => unknown): T {
    this.steps.push(() => undo(part));
    return part;
  }

  /** A second call waits for the first. */
  run(): Promise<void> {
    this.running ??= this.undo();
    return this.running;
  }

  private async undo(): Promise<void> {
    for (const step of this.steps.splice(0).reverse()) await step();
  }
}
