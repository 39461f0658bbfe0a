import { writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { importDefinitions } from '../../client/actions.ts';
import { within, withQuery } from '../../client/api.ts';
import { describeChanges } from '../../client/describe.ts';
import type { Finding, ImportReport } from '../../definitions/report.ts';
import { define, group, option } from './command.ts';
import { EXIT } from './exit.ts';
import { readInput } from './input.ts';
import { warn } from './output.ts';

interface ImportOptions {
  dryRun?: boolean;
  partial?: boolean;
}

const listed = (label: string, findings: readonly Finding[] = []): string[] =>
  findings.map(({ what, why }) => `${label}: ${what}: ${why}`);

function describe(report: ImportReport, isRefused: boolean): string[] {
  const verdict = `${report.imported ? 'imported' : 'would import'} ${describeChanges(report)}`;
  return [
    ...listed('note', report.notes),
    ...listed(report.imported ? 'left out' : 'cannot be honoured', report.problems),
    isRefused ? 'nothing was imported; --partial leaves out single entries that cannot be honoured' : verdict,
  ];
}

export function addDefinitionCommands(program: Command): void {
  const definitions = group(program, 'definitions', "export and import everything but messages, in RabbitMQ's format");

  define<{ forRabbitmq?: boolean }>(definitions, {
    usage: 'export [file]',
    summary: 'write the definitions to a file, or to standard output',
    details: 'They hold password hashes, so a new file is readable by its owner alone.',
    vhost: 'all',
    options: [option('--for-rabbitmq', 'leave out, and name, what RabbitMQ would refuse')],
    examples: ['definitions export backup.json', 'definitions export -p shop > shop.json'],
    async run({ api, args: [file = '-'], scope, options: { forRabbitmq } }) {
      const text = await api.exchange(
        'GET',
        withQuery(within('definitions', scope), { for: forRabbitmq ? 'rabbitmq' : undefined }),
      );
      const { not_portable } = JSON.parse(text);
      const caveats = listed('not portable to RabbitMQ', not_portable);
      if (file === '-') {
        if (forRabbitmq) for (const line of caveats) warn(line);
        return { lines: () => text.trimEnd().split('\n') };
      }
      await writeFile(file, text, { mode: 0o600 });
      return { data: { ok: true, not_portable }, lines: () => [...caveats, `exported to ${file}`] };
    },
  });

  define<ImportOptions>(definitions, {
    usage: 'import <file>',
    summary: 'add the definitions in a file, or in standard input if it is -',
    details: 'Nothing is deleted. If any entry cannot be honoured, nothing is imported and the exit code is 1.',
    vhost: 'all',
    options: [
      option('--dry-run', 'say what would happen, and change nothing'),
      option('--partial', 'leave out what cannot be honoured, and import the rest'),
    ],
    examples: ['definitions import rabbit.json --dry-run', 'definitions import shop.json -p shop'],
    async run({ api, args: [file], scope, options }) {
      const report = await importDefinitions(api, scope, new Blob([await readInput(file)]), options);
      const isRefused = report.problems.length > 0 && !options.partial;
      return { data: report, lines: () => describe(report, isRefused), exitCode: isRefused ? EXIT.refused : 0 };
    },
  });
}
