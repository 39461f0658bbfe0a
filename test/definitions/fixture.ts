import { readFileSync } from 'node:fs';
import { apiOf } from '../http/fixture.ts';

/** What RabbitMQ 3.10 wrote for a small broker. The user `app` has the password `secret`. */
export const SAMPLE_FILE = new URL('rabbitmq-3.json', import.meta.url).pathname;
export const sample = () => JSON.parse(readFileSync(SAMPLE_FILE, 'utf8'));

export const exported = (broker, path = '') => apiOf(broker).get(`definitions${path}`);
export const load = (broker, file: unknown, path = '') => apiOf(broker).call('POST', `definitions${path}`, file);
