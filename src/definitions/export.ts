/** Writes the catalog in RabbitMQ's format. What lives only as long as a connection is left out. */
import { RABBITMQ_SHA256 } from '../auth/passwords.ts';
import { isBuiltInExchange } from '../catalog/built-in-exchanges.ts';
import type { Catalog } from '../catalog/catalog.ts';
import { isReplyQueue, NO_OWNER, type PolicyDefinition } from '../catalog/definitions.ts';
import { type Exchange, QueueEntry, type Vhost } from '../catalog/entities.ts';
import { encodedTableToJson } from '../codec/table-json.ts';
import { version } from '../config/version.ts';
import { Portability } from './portability.ts';

const PRODUCT = { product_name: 'Leveret', product_version: version };

const argumentsOf = (definition: { arguments: Uint8Array }) => encodedTableToJson(definition.arguments);

const isExported = (entity: QueueEntry | Exchange): boolean =>
  !(entity instanceof QueueEntry) || (entity.definition.owner === NO_OWNER && !isReplyQueue(entity.definition.name));

function contentsOf(vhost: Vhost, portability: Portability) {
  const { limits, defaultQueueType } = vhost.definition;
  const bodyOf = (policy: PolicyDefinition) => ({
    pattern: policy.pattern,
    'apply-to': policy.applyTo,
    definition: portability.policySettings(policy),
    priority: policy.priority,
  });
  const exchanges = [...vhost.exchanges.values()];
  const declared = exchanges.map(({ definition }) => definition).filter(({ name }) => !isBuiltInExchange(name));
  for (const exchange of declared) portability.checkExchange(exchange);
  return {
    parameters: [
      ...(Object.keys(limits).length > 0 ? [{ component: 'vhost-limits', name: 'limits', value: limits }] : []),
      ...Array.from(vhost.operatorPolicies.values(), (policy) => ({
        component: 'operator_policy',
        name: policy.name,
        value: bodyOf(policy),
      })),
    ],
    policies: Array.from(vhost.policies.values(), (policy) => ({ name: policy.name, ...bodyOf(policy) })),
    queues: [...vhost.queues.values()].filter(isExported).map((queue) => {
      const { name, durable, autoDelete } = queue.definition;
      // A queue that is older than its vhost's default type must not be given that type.
      const type = queue.options.type === defaultQueueType ? {} : { 'x-queue-type': queue.options.type };
      const args = portability.queueArguments(queue, { ...argumentsOf(queue.definition), ...type });
      return { name, durable, auto_delete: autoDelete, arguments: args };
    }),
    exchanges: declared.map((exchange) => {
      const { name, type, durable, autoDelete, internal } = exchange;
      return { name, type, durable, auto_delete: autoDelete, internal, arguments: argumentsOf(exchange) };
    }),
    bindings: exchanges
      .flatMap(({ outbound }) => [...outbound.values()])
      .filter(({ target, definition }) => isExported(target) && portability.keepsBinding(definition))
      .map(({ definition }) => ({
        source: definition.source,
        destination: definition.destination,
        destination_type: definition.destinationKind,
        routing_key: definition.routingKey,
        arguments: argumentsOf(definition),
      })),
  };
}

function metadataOf({ definition: { description, tags, defaultQueueType } }: Vhost) {
  return { description, tags, default_queue_type: defaultQueueType };
}

export function exportVhost(vhost: Vhost, isForRabbitMq: boolean): object {
  const portability = new Portability(isForRabbitMq);
  return {
    ...PRODUCT,
    rabbitmq_definition_format: 'single_virtual_host',
    original_vhost_name: vhost.name,
    metadata: metadataOf(vhost),
    description: vhost.definition.description,
    limits: vhost.definition.limits,
    ...contentsOf(vhost, portability),
    ...portability.findings(),
  };
}

export function exportBroker(catalog: Catalog, isForRabbitMq: boolean): object {
  const portability = new Portability(isForRabbitMq);
  const vhosts = [...catalog.vhosts.values()];
  const contents = vhosts.map((vhost) => contentsOf(vhost, portability));
  const gather = (section: keyof (typeof contents)[number]): object[] =>
    contents.flatMap((lists, index) => lists[section].map((entry) => ({ vhost: vhosts[index].name, ...entry })));
  return {
    ...PRODUCT,
    rabbitmq_definition_format: 'cluster',
    users: Array.from(catalog.users.values(), ({ definition }) => {
      const { hash = '', algorithm = RABBITMQ_SHA256 } = portability.password(definition) ?? {};
      const { name, tags, limits } = definition;
      return { name, password_hash: hash, hashing_algorithm: algorithm, tags, limits };
    }),
    vhosts: vhosts.map((vhost) => {
      const { name, description, tags } = vhost.definition;
      return { name, description, tags, metadata: metadataOf(vhost) };
    }),
    permissions: vhosts.flatMap(({ permissions }) => [...permissions.values()]),
    topic_permissions: vhosts.flatMap(({ topicPermissions }) =>
      [...topicPermissions.values()].flatMap((byExchange) => [...byExchange.values()]),
    ),
    parameters: gather('parameters'),
    global_parameters: catalog.clusterName === undefined ? [] : [{ name: 'cluster_name', value: catalog.clusterName }],
    policies: gather('policies'),
    queues: gather('queues'),
    exchanges: gather('exchanges'),
    bindings: gather('bindings'),
    ...portability.findings(),
  };
}
