/** The kinds of value that name a place on a network. */
import { isIP } from 'node:net';
import { z } from 'zod';
import type { Endpoint } from './settings.ts';
import { text } from './values.ts';

const HOST_NAME = /^(?![\d.]+$)[\w-]+(\.[\w-]+)*\.?$/;

const isHost = (name: string): boolean => isIP(name) !== 0 || HOST_NAME.test(name);

export const host: z.ZodType<string> = text.refine(
  isHost,
  'use an IP address or host name with no port or brackets, such as "0.0.0.0" or "::"',
);

export function endpoint(leastPort: number): z.ZodType<Endpoint> {
  return text.transform((value, context) => {
    const [, bracketed, name = bracketed, digits] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(value) ?? [];
    const port = Number(digits);
    if (port >= leastPort && port <= 65535 && isHost(name)) return { host: name, port };
    context.addIssue(
      `write "host:port" with a port from ${leastPort} to 65535, such as "10.0.0.2:5680" or "[::1]:5680"`,
    );
    return z.NEVER;
  });
}

export const subnet: z.ZodType<string> = text.refine((value) => {
  const [, address = '', prefix = '0'] = /^([^/%]+)(?:\/(\d+))?$/.exec(value) ?? [];
  const family = isIP(address);
  return family !== 0 && Number(prefix) <= (family === 4 ? 32 : 128);
}, 'use IP addresses or subnets, such as "10.0.0.7" or "10.0.0.0/24"');

export const origin: z.ZodType<string> = text.transform((value, context) => {
  if (value === '*') return value;
  const url = URL.canParse(value) ? new URL(value) : undefined;
  if (url !== undefined && url.href === `${url.origin}/` && !value.includes('*')) return url.origin;
  context.addIssue('write a scheme and a host with no path, such as "https://app.example.com", or "*" for any');
  return z.NEVER;
});

export const etcdUrl: z.ZodType<string> = text.transform((value, context) => {
  const url = /^https?:\/\/[^/@]+:\d+\/?$/i.test(value) && URL.canParse(value) ? new URL(value) : undefined;
  if (url !== undefined) return `${url.protocol}//${url.hostname}:${/(\d+)\/?$/.exec(value)?.[1]}`;
  context.addIssue('write a scheme, host and port, such as "http://10.0.0.1:2379"; a login goes under [etcd]');
  return z.NEVER;
});
