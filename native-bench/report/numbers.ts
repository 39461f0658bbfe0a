const significant = (value: number): number => Number(value.toPrecision(3));

/** Three significant digits, in the largest unit that leaves at least 1. Each unit is a thousand of the one before. */
function scaled(value: number, units: string[]): string {
  const rounded = significant(value);
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(rounded) / 3)));
  return `${Number(significant(rounded / 1000 ** power).toFixed(2))}${units[power]}`;
}

export const formatCount = (count: number): string => scaled(count, ['', 'k', 'M', 'G']);
export const formatNanos = (nanos: number): string => scaled(nanos, ['ns', 'µs', 'ms', 's']);
export const formatMicros = (micros: number): string => formatNanos(micros * 1000);
export function formatBytes(bytes: number): string {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log2(bytes) / 10)));
  return `${significant(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}
export const formatCores = (cores: number): string => `${Math.round(cores * 100)}%`;
export const formatRatio = (ratio: number): string => String(significant(ratio));
