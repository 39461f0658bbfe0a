import { createRequire } from 'node:module';
import { isatty } from 'node:tty';
import pino, { type DestinationStream, type Logger } from 'pino';
import { printable } from '../config/printable.ts';
import type { LogLevel } from '../config/settings.ts';

export type { Logger };

const STDOUT = 1;

/** For the main thread only. Writes are synchronous, so the line that explains an exit is never lost. */
export function createLogger(level: LogLevel, destination: DestinationStream = standardOutput()): Logger {
  return pino(
    { level, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    destination,
  );
}

function standardOutput(): DestinationStream {
  const stdout = pino.destination({ dest: STDOUT, sync: true });
  return isatty(STDOUT) ? readable(stdout) : stdout;
}

function readable(terminal: DestinationStream): DestinationStream {
  const { prettyFactory }: typeof import('pino-pretty') = createRequire(import.meta.url)('pino-pretty');
  const format = prettyFactory({ singleLine: true, ignore: 'pid,hostname' });
  return { write: (json) => terminal.write(format(keepControlsEscaped(json))) };
}

/**
 * pino-pretty prints some strings as they are once parsed. Doubling the backslash of each JSON escape that stands
 * for a control character makes it parse as text. Only the line breaks between stack frames stay real.
 */
function keepControlsEscaped(json: string): string {
  return printable(json.trimEnd()).replace(/(\\[\\"]|\\n {4}at )|\\/g, (_, kept?: string) => kept ?? '\\\\');
}
