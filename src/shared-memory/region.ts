/** A stretch of memory with both of the views that the message path needs, so that neither is made per message. */
export class Region {
  readonly view: DataView;

  constructor(readonly bytes: Buffer) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  static ofSize(sizeBytes: number): Region {
    return new Region(Buffer.allocUnsafeSlow(sizeBytes));
  }

  slice(start: number, end: number): Uint8Array {
    return new Uint8Array(this.view.buffer, this.view.byteOffset + start, end - start);
  }
}

/** Memory for messages that no slab has room for. It is written once, and the garbage collector frees it. */
export class LooseRegion extends Region {
  /** V8 does not count shared memory towards starting a collection. This is counted, and never touched. */
  readonly ballast: Buffer;

  constructor(memory: SharedArrayBuffer) {
    super(Buffer.from(memory));
    this.ballast = Buffer.allocUnsafeSlow(memory.byteLength);
  }
}

/** From this size on, a call into native code is cheaper than the loop. */
const NATIVE_COPY_BYTES = 80;

/** Copies between regions, either of which may be shared. `set` and `copyWithin` move shared memory a byte at a time. */
export function copy(from: Region, start: number, sizeBytes: number, to: Region, at: number): void {
  if (sizeBytes >= NATIVE_COPY_BYTES) {
    from.bytes.copy(to.bytes, at, start, start + sizeBytes);
    return;
  }
  const source = from.view;
  const target = to.view;
  if (sizeBytes < 4) {
    for (let i = 0; i < sizeBytes; i++) target.setUint8(at + i, source.getUint8(start + i));
    return;
  }
  // The last word may overlap the one before.
  const last = sizeBytes - 4;
  for (let i = 0; i < last; i += 4) target.setInt32(at + i, source.getInt32(start + i, true), true);
  target.setInt32(at + last, source.getInt32(start + last, true), true);
}

/** Whether two stretches are equal. It starts at their ends, where routing keys differ. */
export function isSame(view: DataView, a: number, b: number, sizeBytes: number): boolean {
  if (sizeBytes < 4) {
    for (let i = 0; i < sizeBytes; i++) if (view.getUint8(a + i) !== view.getUint8(b + i)) return false;
    return true;
  }
  for (let i = sizeBytes - 4; i > 0; i -= 4)
    if (view.getInt32(a + i, true) !== view.getInt32(b + i, true)) return false;
  return view.getInt32(a, true) === view.getInt32(b, true);
}
