/** The entry point of the threads that hash passwords. They are apart, so that no login waits behind a compaction. */
export { runPasswordJob as default } from '../auth/hashing-queue.ts';
