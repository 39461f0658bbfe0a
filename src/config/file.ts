import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import type { Choices } from './choices.ts';
import { keys, sections } from './keys.ts';
import { isRuleKey, QUEUE_SETTINGS, readQueueRules } from './queue-rules.ts';
import { nearest } from './spelling.ts';

type Table = Record<string, unknown>;

export function readConfigFile(file: string, choices: Choices): void {
  let text = '';
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    choices.problems.push(`${file}: cannot read the config file as UTF-8 text (${(error as Error).message})`);
  }
  readConfigText(text, file, choices);
  choices.resolvePaths(dirname(file));
}

/** `file` is what problems call the text. */
export function readConfigText(text: string, file: string, choices: Choices): void {
  const complain = (problem: string): void => void choices.problems.push(`${file}: ${problem}`);

  const readKey = (section: string, name: string, value: unknown): void => {
    const key = keys.find((known) => known.section === section && known.name === name);
    if (key) choices.choose(key, value, `${file}: ${key.path}`);
    else complain(explainUnknownKey(section, name));
  };

  for (const [name, value] of Object.entries(parseText(text, file, choices))) {
    if (nearest(name, [QUEUE_SETTINGS], String)) {
      if (name === QUEUE_SETTINGS && Array.isArray(value) && value.every(isTable)) readQueueRules(file, value, choices);
      else complain(`write [[${QUEUE_SETTINGS}]], with two pairs of brackets, above each match and its keys`);
    } else if (isTable(value)) {
      const section = nearest(name, sections, String);
      if (section !== name) complain(explainUnknownSection(name, section));
      if (section) for (const [inner, innerValue] of Object.entries(value)) readKey(section, inner, innerValue);
    } else if (sections.includes(name)) {
      complain(`${name} is a section: write [${name}] on a line of its own, with its keys below`);
    } else {
      readKey('', name, value);
    }
  }
}

function parseText(text: string, file: string, choices: Choices): Table {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    choices.problems.push(`${file}:${error.line}:${error.column}: ${explainSyntax(error, text)}`);
    return {};
  }
}

function explainSyntax(error: TomlError, text: string): string {
  const reason = error.message.split('\n')[0].replace('Invalid TOML document: ', '');
  const line = (text.split('\n')[error.line - 1] ?? '').replace(/\r$/, '').slice(0, 80);
  const invisible = /(?![ \t])[\p{C}\p{Z}]/u.exec(line)?.[0].codePointAt(0);
  const fix =
    invisible === undefined
      ? 'write each key once, as key = value, with text, sizes and durations in "straight quotes" and comments after #'
      : `retype the invisible character U+${invisible.toString(16).toUpperCase().padStart(4, '0')}`;
  const place = isFitToShow(line) ? ` at \`${line.trim()}\`` : '';
  return `not valid TOML (${reason})${place}: ${fix}`;
}

/** Any other line may hold a secret: under its own key, under a misspelt one, or as the rest of a broken line. */
function isFitToShow(line: string): boolean {
  const name = /^\s*(?:\w+\.)?(\w+)/.exec(line)?.[1] ?? '';
  if (/secret|pass|[@\r]/i.test(line)) return false;
  return /^\s*\[/.test(line) || isRuleKey(name) || keys.some((key) => key.name === name && !key.isSecret);
}

function explainUnknownSection(name: string, likely: string | undefined): string {
  const fix = likely ? `write [${likely}]` : `the sections are ${sections.map((known) => `[${known}]`).join(', ')}`;
  return `unknown section [${name}]: ${fix}`;
}

function explainUnknownKey(section: string, name: string): string {
  const place = section ? `in [${section}]` : 'at the top of the file';
  if (isRuleKey(name)) return `${name} does not belong ${place}: write it under [[${QUEUE_SETTINGS}]]`;
  const neighbours = keys.filter((key) => key.section === section);
  const likely =
    nearest(name, [...neighbours, ...keys], (key) => key.name) ??
    nearest(section + name, keys, (key) => key.path) ??
    neighbours.find((key) => name.startsWith(key.name));
  if (!likely)
    return `unknown key ${name} ${place}: the keys there are ${neighbours.map((key) => key.name).join(', ')}`;
  if (likely.section === section) return `unknown key ${name} ${place}: write ${likely.name}`;
  const home = likely.section ? `under [${likely.section}]` : 'above the first section';
  return `${name} does not belong ${place}: write ${likely.name} ${home}`;
}

function isTable(value: unknown): value is Table {
  return typeof value === 'object' && !Array.isArray(value) && !(value instanceof Date);
}
