import { type Command, Option } from 'commander';
import { Api, basicAuthorization } from '../../client/api.ts';
import { EXIT, Failure } from './exit.ts';
import { askSecret, integerFrom, readSecret } from './input.ts';

const DEFAULT_URL = 'http://127.0.0.1:15672';

export interface LoginOptions {
  readonly url?: string;
  readonly user?: string;
  readonly passwordFile?: string;
  readonly timeout: number;
}

export function addLoginOptions(command: Command, urlNote = `by default ${DEFAULT_URL}`): Command {
  return command
    .optionsGroup('Reaching the broker:')
    .addOption(new Option('--url <url>', `its HTTP API, ${urlNote}`).env('LEVERET_URL'))
    .addOption(new Option('-u, --user <name>', 'who logs in, by default guest').env('LEVERET_USER'))
    .option('--password-file <file>', 'holds the password; else $LEVERET_PASSWORD, or a prompt')
    .option('--timeout <seconds>', 'how long to wait for each answer', integerFrom(1), 60)
    .optionsGroup('Options:');
}

export async function logIn({ url, user, passwordFile, timeout }: LoginOptions): Promise<Api> {
  const { root, ...inUrl } = readUrl(url || DEFAULT_URL);
  const name = user || inUrl.user || 'guest';
  const given = passwordFile ? await readSecret(passwordFile) : inUrl.password || process.env.LEVERET_PASSWORD;
  const password = given || (await missingPassword(name));
  const timeoutMs = Math.min(timeout * 1000, 2 ** 31 - 1);
  return new Api({ root, authorization: basicAuthorization(name, password), timeoutMs });
}

function readUrl(text: string): { root: URL; user: string; password: string } {
  try {
    const { protocol, origin, pathname, username, password } = new URL(text);
    if (protocol === 'http:' || protocol === 'https:') {
      const root = new URL(origin + pathname.replace(/(\/api)?\/?$/, '/'));
      return { root, user: decodeURIComponent(username), password: decodeURIComponent(password) };
    }
  } catch {}
  // The text is not repeated, as it may hold a password.
  throw new Failure(EXIT.usage, `the broker's URL must look like ${DEFAULT_URL}`);
}

async function missingPassword(user: string): Promise<string> {
  if (user === 'guest') return 'guest';
  if (process.stdin.isTTY) return askSecret(`Password for ${user}:`);
  throw new Failure(EXIT.usage, `no password for ${user}: set LEVERET_PASSWORD, or give --password-file`);
}
