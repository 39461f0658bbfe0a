import { HEADER_FIELDS, InRow, ROW_COUNT, ROW_FIELDS, ROW_VERSION, RowState } from '../shared-memory/counters.ts';

/** A copy of a worker's counters at some time. */
export interface Snapshot {
  fields: Float64Array;
  timeMs: number;
}

export const NO_ROW = -1;

/** The reading end of one worker's counters, with the two latest snapshots, from which rates come. */
export class WorkerFigures {
  older: Snapshot;
  private newer: Snapshot;
  private view: Float64Array;
  /** Where each queue's row starts, and for each row the id under which it is filed. */
  private readonly rows = new Map<number, number>();
  private readonly filedIds: number[] = [];
  private filedVersion = 0;

  constructor(
    private readonly memory: SharedArrayBuffer,
    nowMs: number,
  ) {
    this.view = new Float64Array(memory, 0, HEADER_FIELDS);
    this.older = { fields: new Float64Array(HEADER_FIELDS), timeMs: nowMs };
    this.newer = { fields: new Float64Array(HEADER_FIELDS), timeMs: nowMs };
  }

  /** The totals and then every row, live. */
  get fields(): Float64Array {
    const length = HEADER_FIELDS + this.view[ROW_COUNT] * ROW_FIELDS;
    if (length !== this.view.length) this.view = new Float64Array(this.memory, 0, length);
    return this.view;
  }

  /** Where the queue's row starts in `fields`. A worker may be a moment behind the reader's catalog. */
  rowOf(queueId: number): number {
    const at = this.rows.get(queueId);
    if (at !== undefined) return this.view[at + InRow.id] === queueId ? at : NO_ROW;
    if (this.filedVersion === this.view[ROW_VERSION]) return NO_ROW;
    this.fileRows();
    return this.rows.get(queueId) ?? NO_ROW;
  }

  /** The sum of one level over the queues that users see. */
  sum(level: number): number {
    const { fields } = this;
    let sum = 0;
    for (let at = HEADER_FIELDS; at < fields.length; at += ROW_FIELDS) {
      const state = fields[at + InRow.state];
      if (state === RowState.RUNNING || state === RowState.STOPPED) sum += fields[at + level];
    }
    return sum;
  }

  sample(nowMs: number): void {
    const { fields, older: spare } = this;
    if (spare.fields.length !== fields.length) spare.fields = new Float64Array(fields.length);
    spare.fields.set(fields);
    spare.timeMs = nowMs;
    this.older = this.newer;
    this.newer = spare;
  }

  private fileRows(): void {
    this.filedVersion = this.view[ROW_VERSION];
    const { fields, filedIds, rows } = this;
    for (let at = HEADER_FIELDS, row = 0; at < fields.length; at += ROW_FIELDS, row++) {
      const id = fields[at + InRow.state] === RowState.FREE ? NO_ROW : fields[at + InRow.id];
      if (id === filedIds[row]) continue;
      rows.delete(filedIds[row]);
      if (id !== NO_ROW) rows.set(id, at);
      filedIds[row] = id;
    }
  }
}
