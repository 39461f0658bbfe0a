/** JSON in which a 64-bit integer, such as an id in a header, keeps all its digits. One beyond 2^53 is raw JSON. */

const MAY_BE_LONG = /\d{16}/;
const INTEGER = /^-?\d+$/;

function keepDigits(_key: string, value: unknown, { source = '' }: { source?: string }): unknown {
  return INTEGER.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value;
}

export const parseJson = (text: string): unknown =>
  MAY_BE_LONG.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);

export const integerJson = (value: bigint): unknown =>
  Number.isSafeInteger(Number(value)) ? Number(value) : JSON.rawJSON(`${value}`);

/** For a limit, to which the last digits of so large a number make no difference. */
export const withPlainNumbers = (object: Record<string, unknown>): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key, JSON.isRawJSON(value) ? Number(value.rawJSON) : value]),
  );
