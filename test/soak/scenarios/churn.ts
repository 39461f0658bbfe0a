import { test } from 'vitest';
import { range } from '../../support/client.ts';
import { figure, median, ownBroker, residentMib } from '../figures.ts';
import { visit } from '../visit.ts';

const VISITS = 63_000;
const AT_ONCE = 20;

test('memory is flat while connections and queues come and go', async () => {
  const broker = await ownBroker();
  const samples = [];
  let count = 0;
  const visitSome = async () => {
    while (count < VISITS) {
      if (count % 100 === 0) samples.push(residentMib(broker));
      await visit(broker, count++);
    }
  };
  await Promise.all(range(AT_ONCE).map(visitSome));
  // The first third is the heaps' warm-up.
  const third = samples.length / 3;
  const [middle, last] = [median(samples.slice(third, 2 * third)), median(samples.slice(2 * third))];
  figure('resident over connections 21,000 to 42,000, with two queues each', middle, 'MiB');
  figure('resident over connections 42,000 to 63,000', last, 'MiB');
  figure('growth', last - middle, 'MiB', { atMost: 8 });
});
