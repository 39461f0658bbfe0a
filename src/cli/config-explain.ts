import { readSoundSources } from '../config/load.ts';
import { RULE_KEYS } from '../config/queue-rules.ts';
import { NEVER, type QueueSettings, queueSettingsFor, rulesFor } from '../config/queue-settings.ts';
import { formatDuration } from '../config/units.ts';
import type { ConfigOptions } from './config.ts';
import { printExplained } from './config-lines.ts';

export function explain(queue: string, { config, json }: ConfigOptions): void {
  const rules = readSoundSources({ file: config }).values.queueSettings ?? [];
  const matching = rulesFor(rules, queue);
  const rows = Object.entries(queueSettingsFor(rules, queue)).map(([field, value]) => {
    const winner = matching.findLast((rule) => field in rule);
    const from = winner === undefined ? null : { file: config, block: rules.indexOf(winner) + 1, match: winner.match };
    return { key: RULE_KEYS[field as keyof QueueSettings][0], value, from };
  });

  if (json) {
    const settings = Object.fromEntries(rows.map(({ key, ...rest }) => [key, rest]));
    console.log(JSON.stringify({ queue, settings }, undefined, 2));
    return;
  }
  printExplained(
    rows.map(({ key, value, from }) => ({
      key,
      value: typeof value === 'number' && value !== NEVER ? formatDuration(value) : value,
      source: from === null ? 'default' : `${from.file}, block ${from.block}: match = ${JSON.stringify(from.match)}`,
    })),
  );
  if (config === undefined) console.error('These are the defaults, as no file was given with --config.');
}
