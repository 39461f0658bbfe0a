/** Importing `node:http` would run its getter for `WebSocket`, and so load undici into every thread. */
export const http = process.getBuiltinModule('node:http');
