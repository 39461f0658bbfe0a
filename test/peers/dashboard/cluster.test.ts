import { expect, onTestFinished, test } from 'vitest';
import { commandFor } from '../../cli/fixture.ts';
import { launchChromium } from '../../support/chromium.ts';
import { startEtcd } from '../../support/etcd.ts';
import { ownCluster } from '../cluster/fixture.ts';
import { figure, link, logIn, openTab, rowsOf } from './fixture.ts';

test('the dashboard, the command line, the metrics and the health checks agree when a replica is lost', async () => {
  const [etcd, browser] = await Promise.all([startEtcd(), launchChromium()]);
  onTestFinished(() => Promise.all([etcd.dispose(), browser.close()]));
  // A lease and a lag that a busy machine does not use up.
  const keys = { lease: 20_000, max_lag: 10_000 };
  const { leader, followers } = await ownCluster(etcd, { names: ['a', 'b'], keys });
  const [follower] = followers;
  const { ok, run } = commandFor(leader);
  const metrics = async () => (await fetch(`http://127.0.0.1:${leader.metricsPort}/metrics`)).text();
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const check = async (name) => (await fetch(`${leader.httpUrl}/api/health/checks/${name}`, { headers })).status;

  const page = await openTab(browser, leader, 'cluster');
  await logIn(page);
  await expect.poll(() => rowsOf(page)).toEqual([expect.stringMatching(`^${follower.name}\\s+in sync`)]);
  expect(await figure(page, 'Leader').innerText()).toBe(leader.name);
  expect(await commandFor(follower).ok('cluster')).toMatch(
    new RegExp(`leader +${leader.name}, in epoch 1\nin sync +., . `),
  );
  expect(await metrics()).toContain(`leveret_cluster_follower_in_sync{follower="${follower.name}"} 1`);
  expect([await check('alarms'), await check('node-is-quorum-critical')]).toEqual([200, 503]);

  await link(page, 'Queues').click();
  await follower.kill();
  await page.getByRole('alert').getByText('Publishers are blocked').waitFor();
  expect(await ok('cluster status')).toMatch(/ down [\s\S]*Publishers are blocked/);
  expect(await metrics()).toContain('leveret_cluster_blocked 1');
  await expect.poll(() => check('alarms')).toBe(503);
  expect((await run('health')).code).toBe(1);
});
