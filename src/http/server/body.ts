import { bodyCutShort, bodyTooLarge, type HttpError } from '../errors.ts';

const EMPTY = Buffer.alloc(0);

/** Gathers a request's body up to a limit. */
export class Body {
  sizeBytes = 0;
  private isWhole = false;
  private chunks: Buffer[] = [];
  private problem: HttpError | undefined;
  private settle: (() => void) | undefined;

  constructor(
    private readonly limitBytes: number,
    declaredLength: string | undefined,
  ) {
    if (Number(declaredLength) > limitBytes) this.fail(bodyTooLarge(limitBytes));
  }

  get isWanted(): boolean {
    return this.settle !== undefined;
  }

  add(chunk: Buffer): void {
    if (this.problem !== undefined) return;
    this.sizeBytes += chunk.length;
    if (this.sizeBytes > this.limitBytes) this.fail(bodyTooLarge(this.limitBytes));
    else this.chunks.push(chunk);
  }

  end(): void {
    this.isWhole = true;
    this.settle?.();
  }

  /** Whatever still comes is dropped. */
  abort(): void {
    if (!this.isWhole) this.fail(bodyCutShort());
  }

  async read(): Promise<Buffer> {
    if (!this.isWhole && this.problem === undefined) {
      await new Promise<void>((resolve) => {
        this.settle = resolve;
      });
    }
    if (this.problem !== undefined) throw this.problem;
    return this.chunks.length > 1 ? Buffer.concat(this.chunks) : (this.chunks[0] ?? EMPTY);
  }

  private fail(problem: HttpError): void {
    this.problem ??= problem;
    this.chunks = [];
    this.settle?.();
  }
}
