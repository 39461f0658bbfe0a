import { HttpError } from '../errors.ts';
import { route } from '../route.ts';

function networked<T>(answer: T | undefined): T {
  if (answer === undefined) throw new HttpError(404, 'not_found', 'this broker is not part of a network');
  return answer;
}

export const networkRoutes = [
  route('GET', '/network', 'monitoring', async ({ services }) => networked(await services.networkStatus())),
  route('DELETE', '/network/brokers/:name', 'administrator', async ({ services: { workers }, params }) =>
    networked(await workers[workers.length - 1].call('releaseBroker', params.name)),
  ),
];
