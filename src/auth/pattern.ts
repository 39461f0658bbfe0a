/**
 * Users' regular expressions, run by RE2 in time linear in the text. RE2 has no look-ahead, but the two ways in which
 * RabbitMQ's users write "all but" come down to several plain expressions.
 */
import { createRequire } from 'node:module';
import { AmqpError } from '../codec/errors.ts';

/** Loaded on first use: it takes 4 MB in each thread, and `.*` does without it. */
const re2 = (): typeof import('re2js') => createRequire(import.meta.url)('re2js');

const MAX_SOURCE_LENGTH = 8192;
/**
 * Linear time can still be long. Each operator may be at work on every character of a text, while a run of literals is
 * mostly idle, and a class with other than ASCII in it can take milliseconds to compile.
 */
export const Cost = { LITERAL: 1, OPERATOR: 32, WIDE_CLASS: 1024, MOST: 10 * 1024 } as const;
/** A quotation, an escape, a counted repetition, a character class or a single character. */
const TOKEN = /\\Q.*?(?:\\E|$)|\\.|\{\d+(?:,\d*)?\}|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]?|./gs;
const LITERAL = /^(?:\\Q.*|\\\W|[^\\.*+?|[^$])$/s;
const LOOK_AHEAD = /^\(\?[!=]/;
/** As in `^((?!secret).)*$`. */
const NOWHERE = /^\((?:\?:)?(\(\?!.*\))\.\)([*+])\$$/s;

/** Whether the expression matches anywhere in the text. */
export type Pattern = (text: string) => boolean;

/** An expression, and whether it must match or must not. */
type Condition = readonly [source: string, isWanted: boolean];

/** The groups and single tokens that the expression is a sequence of. */
function partsOf(source: string): string[] {
  const parts: string[] = [];
  let depth = 0;
  for (const [token] of source.matchAll(TOKEN)) {
    if (depth === 0) parts.push(token);
    else parts[parts.length - 1] += token;
    depth += token === '(' ? 1 : token === ')' ? -1 : 0;
  }
  return parts;
}

function tokenCost(token: string): number {
  if (LITERAL.test(token)) return token.length * Cost.LITERAL;
  return /^\[.*(?:\\[xpP]|[^ -~])/s.test(token) ? Cost.WIDE_CLASS : Cost.OPERATOR;
}

/** It is judged before it is compiled, since compiling writes every repetition out. */
export function costOf(source: string): number {
  const costsAtOpening: number[] = [];
  let [total, latest] = [0, 0];
  for (const [token] of source.matchAll(TOKEN)) {
    if (token === '(') costsAtOpening.push(total);
    else if (token === ')') latest = total - (costsAtOpening.pop() ?? 0);
    else if (/^\{\d/.test(token)) {
      const count = Math.max(1, ...(token.match(/\d+/g) as string[]).map(Number));
      const repeated = Math.max(latest, Cost.OPERATOR) * count;
      total += repeated - latest;
      latest = repeated;
    } else {
      latest = tokenCost(token);
      total += latest;
    }
  }
  return total;
}

function conditionsOf(parts: string[]): Condition[] {
  if (parts[0] !== '^') return [[parts.join(''), true]];
  const conditions: Condition[] = [];
  let at = 1;
  for (; LOOK_AHEAD.test(parts[at] ?? '') && !/^[*+?{]/.test(parts[at + 1] ?? ''); at++)
    conditions.push([`^(?:${parts[at].slice(3)}`, parts[at][2] === '=']);
  const rest = parts.slice(at).join('');
  const [, group, repeat] = (parts.length === at + 3 && NOWHERE.exec(rest)) || [];
  if (group === undefined || partsOf(group).length > 1) return [...conditions, [`^${rest}`, true]];
  return [...conditions, [`(?:${group.slice(3)}(?s:.*)`, false], [`^.${repeat}$`, true]];
}

/** The expression matches if all conditions of any one branch hold. */
function branchesOf(source: string): Condition[][] {
  const parts = partsOf(source);
  // Flags would reach from one branch into the next.
  if (!/\(\?[!=]/.test(source) || parts.some((part) => /^\(\?[a-zA-Z-]+\)$/.test(part))) return [[[source, true]]];
  const branches: string[][] = [[]];
  for (const part of parts) {
    if (part === '|') branches.push([]);
    else branches[branches.length - 1].push(part);
  }
  return branches.map(conditionsOf);
}

/** Throws a PRECONDITION_FAILED that begins with `what` for an expression that is invalid or cannot be run safely. */
export function compilePattern(source: string, what: string): Pattern {
  const refusal = (reason: string): AmqpError => new AmqpError('PRECONDITION_FAILED', `${what} ${reason}`);
  if (source === '.*' || source === '') return () => true;
  if (source.length > MAX_SOURCE_LENGTH) throw refusal(`is longer than ${MAX_SOURCE_LENGTH} characters`);
  if (!(costOf(source) <= Cost.MOST)) throw refusal(`'${source}' is too complex: use fewer or shorter repetitions`);
  const compile = ([plain, isWanted]: Condition): Pattern => {
    const expression = re2().RE2JS.compile(plain);
    return (text) => expression.test(text) === isWanted;
  };
  try {
    const branches = branchesOf(source).map((conditions) => conditions.map(compile));
    return (text) => branches.some((conditions) => conditions.every((holds) => holds(text)));
  } catch (error) {
    if (!(error instanceof re2().RE2JSException)) throw error;
    const advice = /\(\?<?[!=]/.test(source) ? '; a look-ahead works only straight after the opening ^' : '';
    throw refusal(`'${source}' is not a supported regular expression (${error.message})${advice}`);
  }
}

const quote = (text: string): string => text.replace(/[\\.+*?()|[\]{}^$-]/g, '\\$&');

/** Fills in a topic permission's variables. Their values match only themselves. */
export const expandVariables = (source: string, username: string, vhost: string): string =>
  source.replace(/\{(username|vhost)\}/g, (_, name) => quote(name === 'vhost' ? vhost : username));
