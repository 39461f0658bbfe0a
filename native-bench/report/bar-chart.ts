import { bar, type Captions, chart, line, MARGIN, TOP, text, WIDTH } from './svg.ts';

export interface Bar {
  readonly name: string;
  readonly value: number;
  /** A part of the value that is drawn darker than the rest. */
  readonly inner?: number;
  readonly label: string;
  readonly isOurs: boolean;
}

export interface BarGroup {
  readonly title: string;
  readonly detail: string;
  readonly bars: Bar[];
  readonly ratio?: { readonly value: number; readonly label: string };
}

const BARS_LEFT = 330;
const BARS_WIDTH = 320;
const STEP = 22;
const PADDING = 11;

/** Each group has a linear scale of its own, from zero. */
export function barChart(captions: Captions, groups: BarGroup[]): string {
  const marks: string[] = [];
  let top = TOP - 8;
  for (const { title, detail, bars, ratio } of groups) {
    const height = Math.max(2, bars.length) * STEP + 2 * PADDING;
    const middle = top + height / 2;
    const widthOf = (value: number): number => (BARS_WIDTH * value) / Math.max(...bars.map((each) => each.value));
    marks.push(line(MARGIN, top, WIDTH - MARGIN, top, 'grid'));
    marks.push(text(MARGIN, middle - 9, title, 'strong'), text(MARGIN, middle + 10, detail, 'dim small'));
    for (const [index, { name, value, inner, label, isOurs }] of bars.entries()) {
      const y = middle + (index - (bars.length - 1) / 2) * STEP;
      const [colour, weight] = isOurs ? ['ours', 'strong'] : ['peer', 'dim'];
      marks.push(text(BARS_LEFT - 10, y, name, `end ${weight}`));
      if (inner !== undefined) marks.push(bar(BARS_LEFT, y, widthOf(value), 15, `${colour} pale`));
      marks.push(bar(BARS_LEFT, y, widthOf(inner ?? value), 15, colour));
      marks.push(text(BARS_LEFT + widthOf(value) + 8, y, label, weight));
    }
    if (ratio) marks.push(text(WIDTH - MARGIN, middle, ratio.label, `big end ${ratio.value < 1 ? 'behind' : 'ours'}`));
    top += height;
  }
  return chart(captions, [...marks, line(MARGIN, top, WIDTH - MARGIN, top, 'grid')], top);
}
