import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { SUITES } from '../../native-bench/choose-workloads.ts';
import { sharesOf } from '../../native-bench/meter.ts';
import { chartsOf } from '../../native-bench/report/charts.ts';
import { newResults, readResults, writeResults } from '../../native-bench/report/json.ts';
import { markdownOf } from '../../native-bench/report/markdown.ts';
import { updatePage, writeReport } from '../../native-bench/report/publish.ts';
import { summarise } from '../../native-bench/report/summary.ts';
import { parseWorkload, scaled } from '../../native-bench/workload.ts';

const folder = mkdtempSync(join(tmpdir(), 'leveret-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function rowOf(name, rates) {
  const outcomes = Object.entries(rates).map(([broker, rate]) => ({
    broker,
    runs: [{ deliveriesPerSecond: rate, deliveriesPerBrokerCpuSecond: rate, generatorCores: 0.5 }],
  }));
  const schedule = { runs: 1, measureMs: 2000 };
  return { ...summarise(name, parseWorkload(name, SUITES.all[name] ?? {}), outcomes), schedule };
}

const resultsOf = (...rows) => ({ ...newResults(), rows });
const FANOUT = rowOf('fanout-10', { leveret: 8000, lavinmq: 1000, 'lavinmq-nodelay': 2000, rabbitmq: 500 });

test("the headline's bars are in proportion, with each product at its best", () => {
  const svg = chartsOf(resultsOf(FANOUT)).get('headline.svg');
  const widths = [...svg.matchAll(/width="([\d.]+)"[^>]*class="(?:ours|peer)"/g)].map(([, width]) => Number(width));
  expect(widths.map((width) => width / widths[0])).toEqual([1, 1 / 4, 1 / 16]);
  expect(svg).toContain('>4×<');
});

test('a row that is lost is drawn as such, and its name stays text', () => {
  const svg = chartsOf(resultsOf(rowOf('<a&b>', { leveret: 1, other: 2 }))).get('wide.svg');
  expect(svg).toMatch(/<rect[^>]*class="behind"/);
  expect(svg).toContain('>&#60;a&#38;b&#62;<');
});

test('a page has its marked tables rewritten, and keeps the rest', () => {
  const page = join(folder, 'page.md');
  const rest = 'text\n<!-- bench:wide -->kept<!-- /bench -->';
  writeFileSync(page, `<!-- bench:throughput -->old<!-- /bench -->${rest}`);
  updatePage(page, resultsOf(FANOUT));
  const text = readFileSync(page, 'utf8');
  expect(text).toContain('| `fanout-10` | 8k | LavinMQ 2k | **4** | 4 |');
  expect([text.includes('old'), text.endsWith(rest)]).toEqual([false, true]);
  writeFileSync(page, 'no marks');
  expect(() => updatePage(page, resultsOf(FANOUT))).toThrow('has no <!-- bench:NAME -->');
});

test('a report has only the charts that have something to show', () => {
  writeReport(join(folder, 'report'), resultsOf(FANOUT), true);
  expect(readdirSync(join(folder, 'report'))).toEqual(['headline.svg', 'report.md', 'throughput.svg']);
});

test('saved results merge row by row, and only those of one machine', () => {
  const [first, second] = ['first', 'second'].map((name) => join(folder, name));
  const later = resultsOf(rowOf('get', { leveret: 7 }));
  writeResults(first, resultsOf(FANOUT, rowOf('get', { leveret: 5 })));
  writeResults(second, later);
  const { rows } = readResults([first, second]);
  expect(rows.map(({ brokers }) => brokers[0].median.deliveriesPerSecond)).toEqual([8000, 7]);
  writeResults(second, { ...later, machine: { ...later.machine, node: 'v1' } });
  expect(() => readResults([first, second])).toThrow('another machine or Node');
});

test('every workload can be grown tenfold, and the table compares the two sizes', () => {
  for (const [name, fields] of Object.entries(SUITES.all)) {
    const usual = parseWorkload(name, fields);
    expect({ ...scaled(usual, 10), name }).not.toEqual(usual);
  }
  const rows = [1, 10].map((factor) => ({ ...rowOf('get', { leveret: 1000 / factor }), scale: { of: 'get', factor } }));
  expect(markdownOf(resultsOf(...rows)).get('scale')).toContain('| `get` | consumers ×10 | 1k → 100 | 10 |');
});

test('an idle worker is not mistaken for a busier helper thread', () => {
  const threads = Object.entries({ main: 1, 'worker-0': 6, 'worker-1': 0, helper: 3 });
  const after = new Map(threads.map(([name, seconds], id) => [id, { name, seconds }]));
  expect(sharesOf(new Map(), after, 0)).toEqual({
    mainThreadShare: 0.1,
    busiestWorkerShare: 0.6,
    idlestWorkerShare: 0,
  });
});
