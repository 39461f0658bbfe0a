import type { Vhost } from '../../catalog/entities.ts';
import { badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { list, show } from '../listing.ts';
import { vhostOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route, stored } from '../route.ts';
import type { Services } from '../services.ts';
import { depthStats, flowStats, QUEUE_FLOWS } from '../stats.ts';

function vhostJson({ insight, settings }: Services, { name, definition, queues }: Vhost): object {
  const { description, tags, defaultQueueType } = definition;
  const metadata = { description, tags, default_queue_type: defaultQueueType };
  const figures = insight.figures.queues(queues.values());
  return {
    name,
    ...metadata,
    metadata,
    protected_from_deletion: false,
    tracing: false,
    cluster_state: { [settings.nodeName]: 'running' },
    ...depthStats(figures),
    message_stats: flowStats(QUEUE_FLOWS, figures),
  };
}

/** As in RabbitMQ, whoever makes a vhost gets every permission in it. */
async function putVhost({ services, caller, params: { vhost: name }, body }: Call) {
  const fields = Fields.parse(body);
  for (const feature of ['tracing', 'protected_from_deletion'])
    if (fields.flag(feature)) throw badRequest(`Leveret has no '${feature}' for a vhost`);
  const isNew = !services.catalog.vhosts.has(name);
  await services.edit({
    kind: 'put-vhost',
    name,
    description: fields.text('description'),
    tags: fields.list('tags'),
    defaultQueueType: fields.text('default_queue_type') || fields.text('defaultqueuetype') || undefined,
  });
  if (isNew) {
    const permission = { vhost: name, user: caller.name, configure: '.*', write: '.*', read: '.*' };
    await services.edit({ kind: 'set-permission', permission });
  }
  return stored(isNew);
}

export const vhostRoutes = [
  route('GET', '/vhosts', 'management', ({ services, caller, query }) =>
    list(query, caller.visibleVhosts(), { json: (vhost) => vhostJson(services, vhost), name: ({ name }) => name }),
  ),
  route('GET', '/vhosts/:vhost', 'administrator', (call) => show(call.query, vhostJson(call.services, vhostOf(call)))),
  route('PUT', '/vhosts/:vhost', 'administrator', putVhost),
  route('DELETE', '/vhosts/:vhost', 'administrator', async (call) => {
    await call.services.edit({ kind: 'delete-vhost', name: vhostOf(call).name });
    return NO_CONTENT;
  }),
];
