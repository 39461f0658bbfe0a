import { publish } from '../../client/actions.ts';
import { propertyIn } from '../../client/format.ts';
import type { Action } from './action.tsx';
import { type Field, tableField } from './fields.tsx';

/** To an exchange or, through the default exchange, to a queue. */
export function publishAction(vhost: string, target: { exchange: string } | { queue: string }): Action {
  const isToQueue = 'queue' in target;
  const key: Field[] = isToQueue ? [] : [{ name: 'key', label: 'Routing key' }];
  return {
    label: 'Publish',
    title: `Publish to ${isToQueue ? target.queue : target.exchange}`,
    fields: [
      ...key,
      { name: 'body', label: 'Body', kind: 'lines' },
      tableField('headers', 'Headers', 'tenant = acme'),
      tableField('properties', 'Properties', 'content_type = application/json'),
      { name: 'persistent', label: 'Persistent', kind: 'check', value: true },
    ],
    async run(api, answers) {
      const isRouted = await publish(
        api,
        { vhost, name: isToQueue ? '' : target.exchange },
        {
          routing_key: isToQueue ? target.queue : answers.text('key'),
          properties: {
            delivery_mode: answers.isChecked('persistent') ? 2 : 1,
            headers: answers.table('headers'),
            ...answers.table('properties', propertyIn),
          },
          payload: answers.text('body'),
          payload_encoding: 'string',
        },
      );
      if (!isRouted) throw new Error('No queue took the message: no binding matches it.');
      return 'Message published';
    },
  };
}
