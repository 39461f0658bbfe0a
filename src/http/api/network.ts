import { HttpError } from '../errors.ts';
import { route } from '../route.ts';
import type { Services } from '../services.ts';

async function statusOf(services: Services) {
  const status = await services.networkStatus();
  if (status === undefined) throw new HttpError(404, 'not_found', 'this broker is not part of a network');
  return status;
}

export const networkRoutes = [
  route('GET', '/network', 'monitoring', ({ services }) => statusOf(services)),
  route('DELETE', '/network/brokers/:name', 'administrator', async ({ services, params }) => {
    await statusOf(services);
    return services.workers[services.workers.length - 1].call('releaseBroker', params.name);
  }),
];
