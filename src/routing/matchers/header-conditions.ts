import { encodeTable, type FieldValue } from '../../codec/field-table.ts';
import { fieldEnd, nameEnd } from '../../codec/table-scan.ts';
import { ByteMap } from '../byte-map.ts';
import { HeaderValue } from './header-value.ts';

/** The conditions on one header name. */
class Header<C> {
  /** A void value in a binding asks only that the header be there. */
  present: C | undefined;
  /** Indexed by `ValueKind`. */
  readonly values: (ByteMap<C> | undefined)[] = [undefined, undefined, undefined];
  seenInScan = 0;

  get isEmpty(): boolean {
    return !this.present && this.values.every((values) => !values?.size);
  }
}

/** Keeps one `C` for each distinct name and value in use, and finds those that a message meets. */
export class HeaderConditions<C extends object> {
  /** What the last `scan` found, up to the count that it returned. */
  readonly met: C[] = [];
  private readonly headers = new ByteMap<Header<C>>();
  private readonly value = new HeaderValue();
  private scanCount = 0;

  /** The condition for this name and value, from `create` if it is new. */
  intern(name: string, field: FieldValue, create: () => C): C {
    const entry = this.load(name, field);
    const header = this.headers.get(entry, 1, nameEnd(entry, 0)) ?? new Header<C>();
    this.headers.set(entry, 1, nameEnd(entry, 0), header);
    if (field.type === 'V') {
      header.present ??= create();
      return header.present;
    }
    const { kind, bytes, start, end } = this.value;
    header.values[kind] ??= new ByteMap();
    const condition = header.values[kind].get(bytes, start, end) ?? create();
    header.values[kind].set(bytes, start, end, condition);
    return condition;
  }

  delete(name: string, field: FieldValue): void {
    const entry = this.load(name, field);
    const header = this.headers.get(entry, 1, nameEnd(entry, 0));
    if (!header) return;
    const { kind, bytes, start, end } = this.value;
    if (field.type === 'V') header.present = undefined;
    else header.values[kind]?.delete(bytes, start, end);
    if (header.isEmpty) this.headers.delete(entry, 1, nameEnd(entry, 0));
    this.met.length = 0;
  }

  /** Fills `met`, each condition once, and returns the count. Only the first use of a name counts. */
  scan(bytes: Buffer, start: number, end: number): number {
    const { value, met } = this;
    const scan = ++this.scanCount;
    let count = 0;
    for (let at = start; at < end;) {
      const typeOffset = nameEnd(bytes, at);
      const header = this.headers.get(bytes, at + 1, typeOffset);
      at = fieldEnd(bytes, typeOffset, end);
      if (header === undefined || header.seenInScan === scan) continue;
      header.seenInScan = scan;
      if (header.present !== undefined) met[count++] = header.present;
      value.read(bytes, typeOffset, at);
      const equal = header.values[value.kind]?.get(value.bytes, value.start, value.end);
      if (equal !== undefined) met[count++] = equal;
    }
    return count;
  }

  /** Reads a binding's field into `value` from its wire form, as a message's would be, and returns that form. */
  private load(name: string, field: FieldValue): Buffer {
    const entry = encodeTable(new Map([[name, field]]));
    this.value.read(entry, nameEnd(entry, 0), entry.length);
    return entry;
  }
}
