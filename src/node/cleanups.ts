/** What has been started so far, to be undone in reverse order. */
export class Cleanups {
  private readonly steps: (() => unknown)[] = [];

  /** Gives `part` back. */
  add<T>(part: T, undo: (part: T) => unknown): T {
    this.steps.push(() => undo(part));
    return part;
  }

  async run(): Promise<void> {
    for (const step of this.steps.splice(0).reverse()) await step();
  }
}
