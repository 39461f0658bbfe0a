import { encodeMethodFrame } from '../../src/codec/method-codec.ts';
import { ackFrames, takeAcks } from '../wire/acks.ts';
import { Consumer } from './consumer.ts';

/** In a basic.get-ok, the method id and the tag's high word come first, and the queue's message count last. */
const TAG_LOW_WORD_AT = 8;
const COUNT_BYTES = 4;

/** A consumer that polls, with one basic.get at a time. */
export class Getter extends Consumer {
  private get: Buffer | undefined;

  override async start(): Promise<void> {
    this.get = encodeMethodFrame(this.channel, {
      name: 'basic.get',
      queue: this.queueName,
      noAck: this.ackEvery === 0,
    });
    this.onDelivered = this.ask;
    this.ask();
  }

  override stop(): Promise<void> {
    this.get = undefined;
    return super.stop();
  }

  onGetOk(start: number, end: number): void {
    this.begin(start + TAG_LOW_WORD_AT, end - COUNT_BYTES);
  }

  onGetEmpty(): void {
    this.ask();
  }

  private ask(): void {
    if (!this.get) return;
    this.connection.write(Buffer.concat([ackFrames.subarray(0, takeAcks()), this.get]));
  }
}
