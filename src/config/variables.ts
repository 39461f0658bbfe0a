import type { Choices } from './choices.ts';
import { keys, VARIABLE_PREFIX } from './keys.ts';
import { nearest } from './spelling.ts';

/** The command line's own, which tell it where a broker is and how to log in. */
const CLIENT_VARIABLES = ['URL', 'USER', 'PASSWORD', 'VHOST'];

/** An empty variable counts as unset, which is what a Compose file or shell script gives for a missing value. */
export function readVariables(env: NodeJS.ProcessEnv, choices: Choices): void {
  const strangers: string[] = [];
  for (const [variable, value] of Object.entries(env)) {
    if (!variable.startsWith(VARIABLE_PREFIX) || !value) continue;
    const name = variable.slice(VARIABLE_PREFIX.length);
    if (CLIENT_VARIABLES.includes(name)) continue;
    const likely = nearest(name, keys, (key) => key.path) ?? nearest(name, keys, (key) => key.name);
    if (!likely || value.startsWith('tcp://')) strangers.push(variable);
    else if (likely.variable === variable) choices.choose(likely, value, variable);
    else choices.problems.push(`unknown variable ${variable}: write ${likely.variable}`);
  }
  // Not an error: Kubernetes sets LEVERET_PORT=tcp://... and others for a service named leveret or leveret-amqp.
  if (strangers.length > 0) choices.warnings.push(`ignoring variables that name no setting: ${strangers.join(', ')}`);
}
