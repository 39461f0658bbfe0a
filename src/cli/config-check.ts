import { readEtcdFiles } from '../cluster/etcd/session.ts';
import type { Choices } from '../config/choices.ts';
import { keys } from '../config/keys.ts';
import { complete, readSources } from '../config/load.ts';
import { printable } from '../config/printable.ts';
import type { Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { checkAtStart } from '../definitions/import.ts';
import { expiryOf, readTlsFiles } from '../transport/tls-files.ts';
import type { ConfigOptions } from './config.ts';
import { printExplained } from './config-lines.ts';

/** Gives the exit code. */
export async function check({ config, json }: ConfigOptions): Promise<number> {
  const choices = readSources({ file: config, env: process.env });
  const settings = complete(choices);
  const { problems, warnings, origins, written } = choices;
  if (problems.length === 0) await checkNamedFiles(settings, choices);
  const chosen = keys
    .filter(({ field }) => field in origins)
    .map(({ field, path, variable }) => ({
      key: path,
      value: written[field],
      source: origins[field] === variable ? variable : (config as string),
    }));

  const ok = problems.length === 0;
  if (json) console.log(JSON.stringify({ ok, problems, warnings, settings: chosen }, undefined, 2));
  else {
    for (const warning of warnings) console.error(`warning: ${printable(warning)}`);
    for (const problem of problems) console.error(`error: ${printable(problem)}`);
    if (ok) {
      printExplained(chosen);
      console.log(
        `The settings are sound. Keys set: ${chosen.length}. Queue blocks: ${settings.queueSettings.length}.`,
      );
    }
  }
  return ok ? 0 : 1;
}

/** Each reads files that the settings name. It gives warnings, or throws a StartupError. */
const FILE_CHECKS: ((settings: Settings) => string[] | Promise<string[]>)[] = [
  checkAtStart,
  (settings) => {
    const tls = readTlsFiles(settings);
    if (tls === undefined || expiryOf(tls).getTime() > Date.now()) return [];
    return [`tls.cert: ${settings.tlsCertFile} expired at ${expiryOf(tls).toISOString()}`];
  },
  (settings) => {
    readEtcdFiles(settings);
    return [];
  },
];

async function checkNamedFiles(settings: Settings, { problems, warnings }: Choices): Promise<void> {
  for (const checkFiles of FILE_CHECKS) {
    try {
      for (const warning of await checkFiles(settings)) warnings.push(warning);
    } catch (error) {
      if (!(error instanceof StartupError)) throw error;
      problems.push(error.message);
    }
  }
}
