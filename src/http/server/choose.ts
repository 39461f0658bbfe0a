import { createRequire } from 'node:module';
import type { Settings } from '../../config/settings.ts';
import type { Backend } from './backend.ts';
import { nodeBackend } from './node-backend.ts';
import { uwsBackend } from './uws-backend.ts';

export const UWS = 'uWebSockets.js';

export interface Choice {
  readonly name: typeof UWS | 'node:http';
  readonly backend: Backend;
  /** Why uWebSockets.js could not be loaded, unless it was neither asked for nor installed. */
  readonly problem?: string;
}

export function chooseBackend(wanted: Settings['httpBackend']): Choice {
  const node: Choice = { name: 'node:http', backend: nodeBackend };
  if (wanted === 'node') return node;
  try {
    return { name: UWS, backend: uwsBackend(createRequire(import.meta.url)(UWS)) };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    return code === 'MODULE_NOT_FOUND' && wanted === 'auto' ? node : { ...node, problem: message.split('\n')[0] };
  }
}
