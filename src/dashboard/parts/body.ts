/** Message bodies, laid out for reading. */

const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
/** Indenting without limit would make a deeply nested body quadratically large. */
const DEEPEST_INDENT = 16;

/** Changes only white space, where parsing and printing would round large numbers. Undefined if it is not JSON. */
export function indentJson(text: string): string | undefined {
  try {
    if (typeof JSON.parse(text) !== 'object') return undefined;
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = (change: number): string => {
    depth += change;
    return `\n${'  '.repeat(Math.min(depth, DEEPEST_INDENT))}`;
  };
  return Array.from(text.matchAll(JSON_TOKEN), ([token]) => {
    if (token === '{' || token === '[') return token + newLine(1);
    if (token === '}' || token === ']') return newLine(-1) + token;
    if (token === ',') return token + newLine(0);
    return token === ':' ? ': ' : token;
  }).join('');
}

const ROW_BYTES = 16;

/** `bytes` has one character for each byte. */
export function hexDump(bytes: string): string {
  const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');
  const rows: string[] = [];
  for (let at = 0; at < bytes.length; at += ROW_BYTES) {
    const row = bytes.slice(at, at + ROW_BYTES);
    const codes = Array.from(row, (byte) => hex(byte.charCodeAt(0), 2)).join(' ');
    rows.push(`${hex(at, 4)}  ${codes.padEnd(ROW_BYTES * 3)} ${row.replace(/[^ -~]/g, '·')}`);
  }
  return rows.join('\n');
}
