import type { Clock } from '../queue/clock.ts';

const PERIOD_MS = 10_000;
const MAX_LINES_PER_ORIGIN = 3;
const MAX_LINES = 50;

export type Warn = (fields: object, message: string) => void;

/** Logs the first few refused logins of each origin in a period, and counts the rest. */
export class RefusalLog {
  private readonly linesByOrigin = new Map<string, number>();
  private lines = 0;
  private unlogged = 0;

  constructor(
    private readonly clock: Clock,
    private readonly warn: Warn,
  ) {}

  add(origin: string, fields: object): void {
    if (this.lines === 0) this.clock.setTimer(PERIOD_MS, this.endPeriod);
    const lines = this.linesByOrigin.get(origin) ?? 0;
    if (lines === MAX_LINES_PER_ORIGIN || this.lines === MAX_LINES) this.unlogged++;
    else {
      this.linesByOrigin.set(origin, lines + 1);
      this.lines++;
      this.warn(fields, 'login refused');
    }
  }

  private readonly endPeriod = (): void => {
    if (this.unlogged > 0) this.warn({ count: this.unlogged }, 'more logins were refused');
    this.linesByOrigin.clear();
    this.lines = this.unlogged = 0;
  };
}
