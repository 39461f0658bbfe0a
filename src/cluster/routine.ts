/** Runs a round of work at an interval and whenever it is woken, never two at once. */
export class Routine {
  private running: Promise<void> | undefined;
  private isDue = false;
  private isStopped = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly intervalMs: number,
    private readonly round: () => Promise<void>,
    private readonly failed: (error: Error) => void,
  ) {}

  readonly wake = (): void => {
    this.isDue = true;
    this.running ??= this.run();
  };

  /** Resolves once the round under way, if any, is over. */
  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private async run(): Promise<void> {
    clearTimeout(this.timer);
    await undefined;
    while (this.isDue && !this.isStopped) {
      this.isDue = false;
      await this.round().catch(this.failed);
    }
    this.running = undefined;
    if (!this.isStopped) this.timer = setTimeout(this.wake, this.intervalMs);
  }
}
