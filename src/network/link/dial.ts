import { type Endpoint, formatEndpoint } from '../../config/settings.ts';

const FIRST_DELAY_MS = 50;

/** One configured link, and when to try it next. */
export class Dial {
  readonly label: string;
  /** Why it is down, if it has been tried. */
  error: string | undefined;
  /** The process that answered last. While there is a wire to it, from either end, this dial rests. */
  instance: string | undefined;
  isResting = false;
  /** Its port has been found closed since it was last up. */
  wasClosed = false;
  private isStopped = false;
  private delayMs = FIRST_DELAY_MS;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    readonly address: Endpoint,
    private readonly maxDelayMs: number,
    private readonly attempt: (dial: Dial) => void,
  ) {
    this.label = formatEndpoint(address);
  }

  rest(): void {
    this.isResting = true;
    this.wasClosed = false;
    this.error = undefined;
  }

  /** The delay is random, so that brokers that lost a peer together do not return together. */
  retry(isAfresh: boolean): void {
    if (this.isStopped) return;
    this.isResting = false;
    if (isAfresh) this.delayMs = FIRST_DELAY_MS;
    this.timer = setTimeout(() => this.attempt(this), this.delayMs * (0.5 + Math.random() / 2));
    this.delayMs = Math.min(2 * this.delayMs, this.maxDelayMs);
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }
}
