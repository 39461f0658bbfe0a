import type { Browser, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

/** A tab on the login form. The test fails if it throws, breaks its security policy, or calls another host. */
export async function openTab(browser: Browser, { httpUrl }: { httpUrl: string }, place = '') {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, reducedMotion: 'reduce' });
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('request', (request) => request.url().includes(httpUrl) || faults.push(request.url()));
  page.on('console', (line) => line.text().startsWith('Failed to load resource') || faults.push(line.text()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${httpUrl}/#/${place}`);
  return page;
}

export async function logIn(page: Page, user = 'guest', password = 'guest') {
  await page.getByLabel('User').fill(user);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

export const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });
export const link = (page: Page, name: string) => page.getByRole('link', { name, exact: true });
export const figure = (page: Page, label: string) => page.locator('.figure', { hasText: label }).locator('strong');

/** The text of each row of a card's table, with tabs between the cells. */
export const rowsOf = (page: Page, card?: string) =>
  (card ? page.getByRole('region', { name: card, exact: true }) : page).locator('tbody tr').allInnerTexts();

/** Opens a button's dialog, fills it in by label, and sends it. */
export async function submit(page: Page, name: string, answers: Record<string, string> = {}) {
  await button(page, name).first().click();
  const dialog = page.getByRole('dialog');
  for (const [label, value] of Object.entries(answers)) {
    const control = dialog.getByLabel(label, { exact: true });
    const isChoice = (await control.evaluate((element) => element.tagName)) === 'SELECT';
    await (isChoice ? control.selectOption(value) : control.fill(value));
  }
  await dialog.locator('[type=submit]').click();
  return dialog;
}

/** The same, and waits for it to succeed. */
export async function act(page: Page, name: string, answers?: Record<string, string>) {
  await (await submit(page, name, answers)).waitFor({ state: 'detached' });
}
