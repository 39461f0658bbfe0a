import { resolve } from 'node:path';
import { Choices } from './choices.ts';
import { limitConnections } from './connection-limit.ts';
import { DEFAULTS } from './defaults.ts';
import { readConfigFile } from './file.ts';
import { type Field, flagOf, keyOf } from './keys.ts';
import { inspectMachine, type Machine } from './machine.ts';
import { planMemory } from './memory-plan.ts';
import { checkRequirements } from './requirements.ts';
import type { Settings } from './settings.ts';
import { StartupError } from './startup-error.ts';
import { readVariables } from './variables.ts';

const DATA_DIR = 'data';

export interface Sources {
  readonly file?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly flags?: Partial<Record<Field, string>>;
}

export interface Loaded {
  readonly settings: Settings;
  /** To be logged once there is a logger, which itself needs the settings. */
  readonly warnings: readonly string[];
}

/** Flags beat variables, which beat the file. */
export function readSources({ file, env = {}, flags = {} }: Sources): Choices {
  const choices = new Choices();
  if (file !== undefined) readConfigFile(file, choices);
  readVariables(env, choices);
  for (const [field, value] of Object.entries(flags) as [Field, string][]) {
    choices.choose(keyOf(field), value, flagOf(field));
  }
  return choices;
}

/** Fills in what was not chosen. The result is fit to use only if `choices` has no problems afterwards. */
export function complete(choices: Choices, machine: Machine = inspectMachine()): Settings {
  choices.resolvePaths('.');
  checkRequirements(choices);
  const plan = planMemory(choices, machine);
  const limits = limitConnections(choices, plan, machine);
  const local = { nodeName: machine.hostName, dataDir: resolve(DATA_DIR) };
  return { ...DEFAULTS, ...local, ...choices.values, ...plan, ...limits };
}

function refuseProblems({ problems }: Choices): void {
  if (problems.length > 0) throw new StartupError(problems.join('; '));
}

/** Throws one StartupError that lists every problem. */
export function settle(choices: Choices, machine?: Machine): Loaded {
  const settings = complete(choices, machine);
  refuseProblems(choices);
  return { settings, warnings: choices.warnings };
}

export const loadSettings = (sources: Sources, machine?: Machine): Loaded => settle(readSources(sources), machine);

/** Checks each key, but not what keys need of each other: a command that uses a few may be run without the secrets. */
export function readSoundSources(sources: Sources): Choices {
  const choices = readSources(sources);
  refuseProblems(choices);
  return choices;
}

export const findDataDir = (sources: Sources): string => resolve(readSoundSources(sources).values.dataDir ?? DATA_DIR);
