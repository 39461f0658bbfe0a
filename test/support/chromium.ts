import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

/** The `chromium` on PATH, with its own traffic to the outside turned off. */
export const launchChromium = () =>
  chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
