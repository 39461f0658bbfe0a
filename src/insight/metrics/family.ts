export type Labels = Readonly<Record<string, string>>;

export interface Series {
  readonly value: number;
  readonly labels?: Labels;
  /** For the parts of a histogram. */
  readonly metricName?: string;
}

/** The series of one name, as prom-client takes them from a collector. */
export interface Family {
  readonly name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly values: readonly Series[];
  /** True if it has more series of the family before it. */
  readonly isContinued?: boolean;
}

/** As is the custom, the name of a counter ends in `_total`. */
export function family(name: string, help: string, values: number | readonly Series[], labels?: Labels): Family {
  const type = name.endsWith('_total') ? 'counter' : 'gauge';
  return { name, help, type, values: typeof values === 'number' ? [{ value: values, labels }] : values };
}
