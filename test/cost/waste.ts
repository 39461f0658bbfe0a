// Ways to make the broker wasteful from outside, one for each count, which its check must notice.
import { Arena } from '../../src/shared-memory/arena.ts';
import { LinkWriter } from '../../src/shared-memory/link.ts';
import { SocketWriter } from '../../src/transport/socket-writer.ts';

/** The hooks are always in place, since replacing a method would itself cost allocations. */
export const waste = { of: '', kept: undefined as unknown };

const { allocate } = Arena.prototype;
/** One small object for each publish, or one more copy of the message before it. */
Arena.prototype.allocate = function (sizeBytes) {
  const offset = allocate.call(this, sizeBytes);
  if (waste.of === 'heapBytes') waste.kept = { offset, sizeBytes };
  if (waste.of === 'bodyCopies') waste.kept = Buffer.from(this.region.slice(Math.max(0, offset - sizeBytes), offset));
  return offset;
};

const { continues } = LinkWriter.prototype;
/** No record is added to. */
LinkWriter.prototype.continues = function (type, subject) {
  return waste.of !== 'ringRecords' && continues.call(this, type, subject);
};

const { write } = SocketWriter.prototype;
/** Two writes for one. */
SocketWriter.prototype.write = function (region, start, end) {
  const split = waste.of === 'socketWrites' ? start + 1 : start;
  if (split > start) write.call(this, region, start, split);
  write.call(this, region, split, end);
};
