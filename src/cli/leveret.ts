#!/usr/bin/env node
// All threads share libuv's pool, so its default of four lets a few slow jobs stall every log's fdatasync.
// Its size is fixed by the first job, so this comes before any other code.
process.env.UV_THREADPOOL_SIZE ||= '16';

await import('./main.ts');
