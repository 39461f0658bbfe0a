// The dashboard in Chromium, as the broker serves it.
import { Redis } from 'ioredis';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { commandFor } from '../../cli/fixture.ts';
import { chain, ownNetwork } from '../../network/fixture.ts';
import { startBroker } from '../../support/broker.ts';
import { launchChromium } from '../../support/chromium.ts';
import { collect, declareQueue, drain, openChannel, range, readyCount, send, textsOf } from '../../support/client.ts';
import { act, button, figure, link, logIn, openTab, rowsOf, submit } from './fixture.ts';

const [browser, broker] = await Promise.all([launchChromium(), startBroker({ args: ['--redis-port', '0'] })]);
afterAll(() => Promise.all([browser.close(), broker.dispose()]));

async function visit(place = '', target = broker) {
  const page = await openTab(browser, target, place);
  await logIn(page);
  await button(page, 'Log out').waitFor();
  return page;
}

test('a wrong password is refused, the right one is not kept, and the login outlasts a reload but no logout', async () => {
  const page = await openTab(browser, broker);
  await logIn(page, 'guest', 'wrong');
  expect(await page.getByRole('alert').innerText()).toMatch(/password is wrong/);
  await logIn(page);
  await button(page, 'Log out').waitFor();
  await page.reload();
  await page.getByRole('heading', { name: 'Overview' }).waitFor();

  const stored = await page.evaluate(() => JSON.parse(sessionStorage.getItem('leveret.session')));
  expect(stored).toEqual({ name: 'guest', tags: ['administrator'], token: expect.any(String) });
  await button(page, 'Log out').click();
  const headers = { authorization: `Bearer ${stored.token}` };
  await expect.poll(async () => (await fetch(`${broker.httpUrl}/api/whoami`, { headers })).status).toBe(401);
});

test('the overview follows the broker by itself, and draws its charts in either theme', async () => {
  const page = await visit();
  await expect.poll(() => figure(page, 'Ready').innerText()).toBe('0');
  const channel = await openChannel(broker);
  await send(channel, await declareQueue(channel), range(1234));
  await expect.poll(() => figure(page, 'Ready').innerText()).toBe('1,234');
  expect(await rowsOf(page, 'Workers')).toHaveLength(2);

  const canvas = page.getByRole('img', { name: 'Load per worker over time' }).locator('canvas');
  const hasLineColour = () =>
    canvas.evaluate((element) => {
      const hex = getComputedStyle(element).getPropertyValue('--line-1');
      const wanted = [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
      const { data } = element.getContext('2d').getImageData(0, 0, element.width, element.height);
      return data.some(
        (alpha, at) => at % 4 === 3 && alpha > 200 && wanted.every((part, i) => Math.abs(data[at - 3 + i] - part) < 6),
      );
    });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await expect.poll(hasLineColour).toBe(true);
  const light = await background();
  await button(page, 'Dark theme').click();
  expect(await background()).not.toBe(light);
  await expect.poll(hasLineColour).toBe(true);

  const day = page.waitForResponse(/overview.*age=86400/);
  await button(page, '24 h').click();
  expect((await day).status()).toBe(200);
});

test('names, headers and bodies are shown as text, and browsing takes nothing', async () => {
  const markup = '<img src=x onerror=alert(1)>/?#%';
  const channel = await openChannel(broker);
  await channel.assertQueue(markup);
  const bodies = [markup, '{"id":12345678901234567890,"a":[]}', Buffer.from([255, 0, 65]), ...range(18)];
  await send(channel, markup, bodies, { headers: { [markup]: markup } });

  const page = await visit('queues');
  await link(page, markup).click();
  await link(page, 'Messages').click();
  expect(await page.getByRole('heading', { level: 1 }).innerText()).toBe(markup);
  for (const at of range(3)) await page.locator('summary').nth(at).click();
  await expect
    .poll(() => page.locator('pre').allInnerTexts())
    .toEqual([
      markup,
      '{\n  "id": 12345678901234567890,\n  "a": []\n}',
      expect.stringMatching(/^0000 {2}ff 00 41 +··A$/),
    ]);
  expect(await page.locator('.pairs li').first().innerText()).toBe(`${markup} ${markup}`);
  expect(await page.locator('main img').count()).toBe(0);

  await button(page, 'Next page').click();
  await expect.poll(() => page.locator('summary code').allInnerTexts()).toEqual(['17']);
  expect((await drain(channel, markup)).map(({ fields }) => fields.redelivered)).toEqual(bodies.map(() => false));
});

test('a holder is found and closed, and its dead letters are sent back and purged', async () => {
  const channel = await openChannel(broker);
  const failed = await declareQueue(channel);
  const work = await declareQueue(channel, {
    deadLetterExchange: '',
    deadLetterRoutingKey: failed,
    arguments: { 'x-delivery-limit': 0 },
  });
  await send(channel, work, ['a', 'b']);
  await (await collect(await openChannel(broker), work, { noAck: false, consumerTag: 'stuck' })).until(2);

  const page = await visit(`queues/%2F/${work}/consumers`);
  const holders = 'Who holds unacked messages';
  await expect.poll(() => rowsOf(page, holders)).toEqual([expect.stringMatching(/^stuck\s.*\sguest\s+1\s+2\s/s)]);
  await page.getByRole('region', { name: holders }).getByRole('link').click();
  await act(page, 'Close');
  await expect.poll(() => readyCount(channel, failed)).toBe(2);

  await page.goto(`${broker.httpUrl}/#/queues/%2F/${failed}`);
  await act(page, 'Redrive', { 'At most': '1' });
  expect(textsOf(await drain(channel, work))).toEqual(['a']);
  await act(page, 'Purge');
  expect(await readyCount(channel, failed)).toBe(0);
});

test('a delayed exchange is declared, bound and published to, and a refusal shows in its dialog', async () => {
  const channel = await openChannel(broker);
  const queue = await declareQueue(channel);
  const page = await visit('exchanges');
  const refused = await submit(page, 'New exchange', { Name: 'later', Type: 'x-delayed-message' });
  expect(await refused.getByRole('alert').innerText()).toContain('x-delayed-type');
  await refused.getByLabel('Arguments').fill('x-delayed-type = direct');
  await button(page, 'Declare').click();
  await link(page, 'later').click();

  await act(page, 'Bind', { Destination: queue, 'Routing key': 'k' });
  await act(page, 'Publish', { 'Routing key': 'k', Body: 'now' });
  await act(page, 'Publish', { 'Routing key': 'k', Body: 'tomorrow', Headers: 'x-delay = 86400000' });
  await expect.poll(() => page.locator('summary code').allInnerTexts()).toEqual(['tomorrow']);
  await page.locator('summary').click();
  await act(page, 'Drop');
  await page.getByText('No message is waiting.').waitFor();
  expect(textsOf(await drain(channel, queue))).toEqual(['now']);
});

test('a vhost, a user and a policy made here take effect, and the user is offered only what the tags allow', async () => {
  const page = await visit('vhosts');
  await act(page, 'New vhost', { Name: 'shop' });
  await link(page, 'Users').click();
  await act(page, 'New user', { Name: 'ada', Password: 'pässword', 'Once more': 'pässword', Tags: 'policymaker' });
  await act(page, 'Grant', { Vhost: 'shop' });
  const channel = await openChannel({ url: `amqp://ada:p%E4ssword@127.0.0.1:${broker.port}/shop` });
  await channel.assertQueue('short');

  const hers = await openTab(browser, broker, 'policies');
  await logIn(hers, 'ada', 'pässword');
  await act(hers, 'New policy', { Name: 'cap', Vhost: 'shop', Pattern: '^short$', Definition: 'max-length = 1' });
  await send(channel, 'short', ['old', 'new']);
  expect(textsOf(await drain(channel, 'short'))).toEqual(['new']);
  const sections = await hers.getByRole('navigation', { name: 'Sections' }).getByRole('link').allInnerTexts();
  expect(sections).toEqual(['Overview', 'Queues', 'Exchanges', 'Connections', 'Policies']);

  await act(page, 'Delete');
  await hers.getByText('Your session has ended').waitFor();
});

test('Pub/Sub channels and patterns are listed', async () => {
  const redis = new Redis(broker.redisPort);
  onTestFinished(() => redis.disconnect());
  await Promise.all([redis.subscribe('news'), redis.psubscribe('stock.*')]);
  const page = await visit('pubsub');
  await expect
    .poll(() => rowsOf(page))
    .toEqual([expect.stringMatching(/^news\s+channel\s+1$/), expect.stringMatching(/^stock\.\*\s+pattern\s+1$/)]);
});

test('of 10,000 queues a page is fetched at a time, and the keyboard alone finds and deletes one', async () => {
  const own = await startBroker();
  onTestFinished(() => own.dispose());
  const queues = range(10_000).map((at) => ({ name: `q${at}`, vhost: '/', durable: true }));
  await commandFor(own).ok('definitions import -', { input: JSON.stringify({ queues }) });
  await send(await openChannel(own), 'q7777', ['x']);

  const page = await openTab(browser, own, 'queues');
  const sizes = [];
  page.on('response', (response) =>
    response.body().then(
      ({ length }) => sizes.push(length),
      () => {},
    ),
  );
  await logIn(page);
  await page.getByText('1–50 of 10,000').waitFor();
  expect(await rowsOf(page)).toHaveLength(50);
  await button(page, 'Ready').press('Enter');
  await expect.poll(async () => (await rowsOf(page))[0]).toMatch(/^q7777\s/);

  const { keyboard } = page;
  async function tabTo(text) {
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    for (let presses = 0; (await focused()) !== text; presses++) {
      expect(presses).toBeLessThan(15);
      await keyboard.press('Tab');
    }
    await keyboard.press('Enter');
  }
  await keyboard.type('/q4242');
  await expect.poll(() => rowsOf(page)).toHaveLength(1);
  await tabTo('q4242');
  await button(page, 'Delete').waitFor();
  await tabTo('Delete');
  await page.getByRole('dialog').waitFor();
  await tabTo('Delete');
  await page.getByText('1–50 of 9,999').waitFor();
  expect(Math.max(...sizes)).toBeLessThan(200_000);
});

test('the map shows a cut link, and a lost broker is said to be lost', async () => {
  const network = await ownNetwork(chain('a', 'b', 'c'), { workers: 1 });
  const page = await visit('network', network.brokers.a);
  const map = page.getByRole('img', { name: 'Map of the network' });
  await expect.poll(async () => (await map.locator('.broker title').allTextContents()).sort()).toEqual(['a', 'b', 'c']);
  expect([await map.locator('.wire').count(), await map.locator('.down').count()]).toEqual([2, 0]);

  await network.cut('a', 'b');
  await map.getByText('down', { exact: true }).waitFor();
  await network.brokers.a.kill();
  await page.getByText('The broker has not answered since').waitFor();
  expect(await map.isVisible()).toBe(true);
});

test('an outage is shown while it lasts', async () => {
  const page = await visit('queues');
  const notice = page.getByText('The broker has not answered since');
  await page.context().setOffline(true);
  await notice.waitFor();
  await page.context().setOffline(false);
  await notice.waitFor({ state: 'detached' });
  await button(page, 'Live').waitFor();
});
