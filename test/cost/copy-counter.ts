/**
 * Counts the body bytes that are copied, whichever code does it. Bodies are filled with one value, and each of the
 * language's ways to move bytes is wrapped to count that value in what it has stored. A loop over a typed array's
 * elements cannot be seen, so the tests also require that the one copy into the arena is.
 */
export const BODY_BYTE = 0xb7;

export const copies = { bodyBytes: 0 };

let depth = 0;

/** For what stands in for the kernel. */
export function uncounted<T>(job: () => T): T {
  depth++;
  try {
    return job();
  } finally {
    depth--;
  }
}

const bytesOf = (view, start = 0, end = view.length ?? view.byteLength) => {
  const width = view.BYTES_PER_ELEMENT ?? 1;
  const last = Math.min(end * width, view.byteLength);
  return new Uint8Array(view.buffer, view.byteOffset + start * width, Math.max(0, last - start * width));
};

/** `stored` gives the memory that a call has written, from its receiver, its arguments and its result. */
function wrap(owner, name: string, stored: (receiver, args, result) => Uint8Array | false) {
  const original = owner[name];
  owner[name] = function (...args) {
    const result = uncounted(() => original.apply(this, args));
    const bytes = depth === 0 && stored(this, args, result);
    if (bytes) for (let at = 0; at < bytes.length; at++) if (bytes[at] === BODY_BYTE) copies.bodyBytes++;
    return result;
  };
}

/** This cannot be undone, and it makes every copy allocate. */
export function startCountingCopies() {
  const typedArray = Object.getPrototypeOf(Uint8Array.prototype);
  const whole = (_receiver, _args, result) => bytesOf(result);
  const filled = (target, [, start, end]) => bytesOf(target, start, end);
  wrap(typedArray, 'set', (target, [source, at = 0]) => bytesOf(target, at, at + source.length));
  wrap(typedArray, 'copyWithin', (target, [at, start, end = target.length]) => bytesOf(target, at, at + end - start));
  wrap(typedArray, 'slice', whole);
  wrap(Buffer.prototype, 'fill', filled);
  wrap(Buffer.prototype, 'copy', (_source, [target, at = 0], sizeBytes) => bytesOf(target, at, at + sizeBytes));
  wrap(Buffer, 'concat', whole);
  wrap(Buffer, 'copyBytesFrom', whole);
  wrap(Buffer, 'from', (_owner, [source], result) => ArrayBuffer.isView(source) && bytesOf(result));
  for (const name of Object.getOwnPropertyNames(DataView.prototype).filter((each) => each.startsWith('set'))) {
    const sizeBytes = Number(name.replace(/\D/g, '')) / 8;
    wrap(DataView.prototype, name, (view, [at]) => bytesOf(view, at, at + sizeBytes));
  }
}
