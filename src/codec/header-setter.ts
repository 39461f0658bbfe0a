import { Region } from '../shared-memory/region.ts';
import { encodeTable, integerField } from './field-table.ts';
import type { Amendment } from './properties.ts';

/** Makes the amendments that set one integer header. Messages in a row mostly get the same value. */
export class HeaderSetter {
  private readonly replaced: Buffer;
  private latest: { readonly value: number; readonly amendment: Amendment } | undefined;

  constructor(private readonly name: string) {
    this.replaced = Buffer.from(name);
  }

  to(value: number): Amendment {
    if (this.latest?.value !== value) {
      const added = new Region(encodeTable(new Map([[this.name, integerField(value)]])));
      this.latest = { value, amendment: { added, replaced: this.replaced } };
    }
    return this.latest.amendment;
  }
}
