import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { extname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { notFound, wrongMethod } from './errors.ts';
import type { Request, Response, ResponseHeaders } from './server/backend.ts';

const FOLDER = new URL('../../dashboard/', import.meta.url);

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.txt': 'text/plain; charset=utf-8',
};

const HEADERS = {
  'cache-control': 'no-cache',
  'content-security-policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  vary: 'accept-encoding',
  'x-content-type-options': 'nosniff',
};

interface File {
  readonly headers: ResponseHeaders;
  readonly plain: Buffer;
  readonly zipped: Buffer;
}

function readFiles(): Map<string, File> {
  const names = existsSync(FOLDER) ? readdirSync(FOLDER).filter((name) => extname(name) in TYPES) : [];
  return new Map(
    names.map((name) => {
      const plain = readFileSync(new URL(name, FOLDER));
      const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
      const headers = { ...HEADERS, 'content-type': TYPES[extname(name)], etag };
      return [`/${name}`, { headers, plain, zipped: gzipSync(plain) }];
    }),
  );
}

let files: Map<string, File> | undefined;

/** The request's path is only ever a key, so it cannot name another file. */
export function dashboardFile({ method, path, headers }: Request): Response {
  files ??= readFiles();
  const file = files.get(path === '/' ? '/index.html' : path);
  if (file === undefined) throw notFound();
  if (method !== 'GET' && method !== 'HEAD') throw wrongMethod(['GET']);
  if (headers['if-none-match'] === file.headers.etag) return { status: 304, headers: file.headers };
  if (!headers['accept-encoding']?.includes('gzip')) return { status: 200, headers: file.headers, body: file.plain };
  return { status: 200, headers: { ...file.headers, 'content-encoding': 'gzip' }, body: file.zipped };
}
