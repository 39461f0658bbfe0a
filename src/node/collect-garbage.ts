import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

let collect: NodeJS.GCFunction | undefined;

/** A full collection of this thread's heap. V8 lets tens of MiB of dead buffers pile up before it starts one itself. */
export function collectGarbage(): void {
  if (collect === undefined) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as NodeJS.GCFunction;
  }
  collect();
  // Dead buffers count as external memory until the next collection, and this is the cheapest one.
  collect({ type: 'minor' });
}
