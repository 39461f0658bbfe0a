/** Runs a few jobs at once, and those of one origin after another, so that none can keep the others waiting. */
export class Turns {
  /** In the order of their turns. */
  private readonly waiting = new Map<string, (() => Promise<void>)[]>();

  constructor(private idlePlaces: number) {}

  run<T>(origin: string, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const line = this.waiting.get(origin) ?? [];
      line.push(() => work().then(resolve, reject));
      this.waiting.set(origin, line);
      if (this.idlePlaces > 0) void this.serve();
    });
  }

  private async serve(): Promise<void> {
    this.idlePlaces--;
    while (this.waiting.size > 0) {
      const [[origin, line]] = this.waiting;
      const next = line.shift() as () => Promise<void>;
      this.waiting.delete(origin);
      if (line.length > 0) this.waiting.set(origin, line);
      await next();
    }
    this.idlePlaces++;
  }
}
