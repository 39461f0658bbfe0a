import { expect, test } from 'vitest';
import { figuresBetween } from '../../native-bench/meter.ts';
import { formatCount, formatMicros } from '../../native-bench/report/numbers.ts';
import { median, summarise } from '../../native-bench/report/summary.ts';
import { formatReport } from '../../native-bench/report/table.ts';
import { parseWorkload } from '../../native-bench/workload.ts';

const BASE = { deliveriesPerSecond: 1000, generatorCores: 0.5, generatorNanosPerDelivery: 80 };
const outcome = (broker, values, figure = 'deliveriesPerSecond') => ({
  broker,
  runs: values.map((value) => ({ ...BASE, [figure]: value })),
});
const rowOf = (outcomes, fields = {}) => summarise('w', parseWorkload('w', fields), outcomes);

test('figures are the changes between two readings', () => {
  const start = { seconds: 10, deliveries: 500, generatorCpuSeconds: 1, brokerCpuSeconds: 20, diskBytes: 100 };
  const end = { seconds: 14, deliveries: 8500, generatorCpuSeconds: 3, brokerCpuSeconds: 25, diskBytes: 24_100 };
  expect(figuresBetween(start, end)).toEqual({
    deliveriesPerSecond: 2000,
    brokerCores: 1.25,
    deliveriesPerBrokerCpuSecond: 1600,
    diskBytesPerSecond: 6000,
    diskBytesPerDelivery: 3,
    generatorCores: 0.5,
    generatorNanosPerDelivery: 250_000,
  });
});

test('what could not be read is left blank', () => {
  const start = { seconds: 0, deliveries: 0, generatorCpuSeconds: 0 };
  const figures = figuresBetween(start, { seconds: 1, deliveries: 1000, generatorCpuSeconds: 0.5 });
  expect(figures).toEqual({ deliveriesPerSecond: 1000, generatorCores: 0.5, generatorNanosPerDelivery: 500_000 });
  const [, line] = formatReport([rowOf([{ broker: 'far', runs: [figures] }])]).split('\n');
  expect(line.split(/ +/)).toEqual(['w', 'far', '1k', '50%', '500µs']);
});

test('the median is the middle value, or the mean of the middle two', () => {
  expect([median([7]), median([100, 9, 20]), median([4, 1, 30, 2])]).toEqual([7, 20, 3]);
});

test('the ratio is to the peer with the best median, and its spread pairs the runs of each round', () => {
  const row = rowOf([
    outcome('lucky', [10, 900, 10]),
    outcome('leveret', [400, 600, 500]),
    outcome('fast', [200, 100, 125]),
  ]);
  expect(row.ratio).toEqual({ of: 'throughput', peer: 'fast', median: 4, min: 2, max: 6 });
  expect(formatReport([row])).toContain('4x fast (2 to 6)');
});

test('with a rate, a lower p99 gives a ratio above 1', () => {
  const outcomes = Object.entries({ leveret: [64], slow: [512], quick: [128] });
  const row = rowOf(
    outcomes.map(([broker, values]) => outcome(broker, values, 'p99Micros')),
    { rate: 1000 },
  );
  expect(row.ratio).toEqual({ of: 'p99', peer: 'quick', median: 2, min: 2, max: 2 });
});

test('a linked pair is given as a share of one broker, by the second and by the CPU-second', () => {
  const run = (rate, perCpu) => [{ ...BASE, deliveriesPerSecond: rate, deliveriesPerBrokerCpuSecond: perCpu }];
  const outcomes = [
    { broker: 'leveret', runs: run(1000, 2000) },
    { broker: 'linked', runs: run(500, 800) },
  ];
  expect(formatReport([rowOf(outcomes, { link: true })])).toMatch(/linked .* 0.5x one broker, 0.4x per CPU-s/);
});

test('a broker that failed once has no figures and no ratio', () => {
  const row = rowOf([{ ...outcome('leveret', [900]), failure: 'lost one' }, outcome('peer', [100, 100])]);
  expect(row.ratio).toBeUndefined();
  expect(row.brokers[0]).toEqual({ broker: 'leveret', runs: [], failure: 'lost one' });
  expect(formatReport([row])).toContain('w on leveret: FAILED: lost one');
});

test('the report warns of a busy generator and of a rate that was not reached', () => {
  expect(formatReport([rowOf([outcome('a', [0.97], 'generatorCores')])])).toContain('filled a core');
  expect(formatReport([rowOf([outcome('a', [0.6], 'generatorCores')])])).not.toContain('filled a core');
  expect(formatReport([rowOf([outcome('a', [700])], { rate: 1000 })])).toContain('fell short of 1k');
});

test('numbers keep three digits', () => {
  expect([0, 0.004, 11.26, 999.7, 886_400, 7_412_000].map(formatCount).join(' ')).toBe('0 0 11.3 1k 886k 7.41M');
  expect([91, 1649, 2_000_000].map(formatMicros).join(' ')).toBe('91µs 1.65ms 2s');
});
