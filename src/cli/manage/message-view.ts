import type { Option } from 'commander';
import { exchangeName } from '../../client/actions.ts';
import type { Api } from '../../client/api.ts';
import { deathOf, isCutShort } from '../../client/describe.ts';
import { bytes, count, counted, pairs } from '../../client/format.ts';
import type { MessageJson, MessagesJson } from '../../http/shapes.ts';
import { option } from './command.ts';
import { integerFrom } from './input.ts';
import { facts, type Report } from './output.ts';

export interface Window {
  count: number;
  offset: number;
  truncate: number;
}

export const windowOptions = (): Option[] => [
  option('-n, --count <count>', 'how many to show', integerFrom(1)).default(10),
  option('--offset <count>', 'how many to pass over', integerFrom(0)).default(0),
  option('--truncate <bytes>', 'how much of each body to show', integerFrom(0)).default(50_000),
];

/** Bodies are set behind a bar, so that no line of one can pass for the start of another message. */
function describe(message: MessageJson, title: string): string[] {
  const { headers, ...properties } = message.properties;
  const notes = [
    bytes(message.payload_bytes),
    message.payload_encoding === 'base64' && 'shown in base64',
    isCutShort(message) && 'cut short',
  ];
  const about = facts({
    exchange: exchangeName(message.exchange),
    key: message.routing_key,
    redelivered: message.redelivered ? 'yes' : undefined,
    death: deathOf(message),
    properties: pairs(properties),
    headers: pairs(headers ?? {}),
    body: notes.filter(Boolean).join(', '),
  });
  const body = message.payload.split(/\r?\n/).map((line) => `| ${line.replaceAll('\t', '    ')}`);
  return [title, ...[...about, ...body].map((line) => `  ${line}`), ''];
}

export async function browse<M extends MessageJson>(
  api: Api,
  route: string,
  window: Window,
  titleOf: (message: M) => string,
): Promise<Report> {
  const page = await api.get<MessagesJson<M>>(route, {
    count: window.count,
    offset: window.offset,
    truncate: window.truncate,
  });
  return {
    data: page,
    lines: () => [
      ...page.messages.flatMap((message) => describe(message, titleOf(message))),
      `${count(page.messages.length)} of ${counted(page.total, 'message')}`,
    ],
  };
}
