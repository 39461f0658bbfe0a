/** Requests that take more than a path, or whose mistakes are easy to make. */
import type { ImportReport } from '../definitions/report.ts';
import { TEXT_PROPERTIES } from '../http/shapes.ts';
import { type Api, ApiError, path, within, withQuery } from './api.ts';
import type { Binding, Exchange, Queue, Table, User } from './shapes.ts';

/** The default exchange has no name, and so no path of its own. */
export const DEFAULT_EXCHANGE = 'amq.default';

export const exchangeName = (name: string): string => name || DEFAULT_EXCHANGE;

export const queuePath = ({ vhost, name }: Pick<Queue, 'vhost' | 'name'>): string => path`queues/${vhost}/${name}`;

export const exchangePath = ({ vhost, name }: Pick<Exchange, 'vhost' | 'name'>): string =>
  path`exchanges/${vhost}/${exchangeName(name)}`;

type Ends = Pick<Binding, 'vhost' | 'source' | 'destination' | 'destination_type'>;

export const bindingsPath = ({ vhost, source, destination, destination_type }: Ends): string =>
  path`bindings/${vhost}/e/${exchangeName(source)}/${destination_type[0]}/${destination}`;

export const unbind = (api: Api, binding: Binding): Promise<undefined> =>
  api.send('DELETE', `${bindingsPath(binding)}/${encodeURIComponent(binding.properties_key)}`);

export interface Draft {
  routing_key: string;
  properties: Table;
  payload: string;
  payload_encoding: 'string' | 'base64';
}

const PROPERTIES = [...Object.keys(TEXT_PROPERTIES), 'delivery_mode', 'priority', 'timestamp', 'headers'];

/** Gives whether any queue took the message. The API would pass over a misspelt property, as RabbitMQ's does. */
export async function publish(api: Api, exchange: Pick<Exchange, 'vhost' | 'name'>, draft: Draft): Promise<boolean> {
  const unknown = Object.keys(draft.properties).find((name) => !PROPERTIES.includes(name));
  if (unknown !== undefined)
    throw new ApiError(400, `'${unknown}' is not one of the properties ${PROPERTIES.join(', ')}`);
  return (await api.send<{ routed: boolean }>('POST', `${exchangePath(exchange)}/publish`, draft)).routed;
}

/** A PUT would replace the password and tags of a user who has the name already. */
export async function addUser(api: Api, name: string, password: string | undefined, tags: string[]): Promise<void> {
  if (await api.find(path`users/${name}`)) throw new ApiError(409, `the user ${name} exists already`);
  await api.send('PUT', path`users/${name}`, {
    tags,
    ...(password === undefined ? { password_hash: '' } : { password }),
  });
}

/** A PUT replaces the whole user, so what does not change is sent again. */
export async function changeUser(
  api: Api,
  name: string,
  change: { password?: string; tags?: string[] },
): Promise<void> {
  const { tags, password_hash, hashing_algorithm } = await api.get<User>(path`users/${name}`);
  const secret = change.password === undefined ? { password_hash, hashing_algorithm } : { password: change.password };
  await api.send('PUT', path`users/${name}`, { tags: change.tags ?? tags, ...secret });
}

export const closeConnection = (api: Api, name: string, reason: string): Promise<undefined> =>
  // A header holds bytes, not characters.
  api.send('DELETE', path`connections/${name}`, undefined, { 'x-reason': reason.replace(/[^ -~]/g, '?') });

/** A refusal that names what cannot be honoured is a report too, and is returned. */
export async function importDefinitions(
  api: Api,
  vhost: string | undefined,
  file: Blob,
  { dryRun, partial }: { dryRun?: boolean; partial?: boolean },
): Promise<ImportReport> {
  const route = withQuery(within('definitions', vhost), { report: true, dry_run: dryRun, partial });
  try {
    return JSON.parse(await api.exchange('POST', route, file));
  } catch (error) {
    const report = (error as ApiError).answer as Partial<ImportReport> | undefined;
    if (report?.problems?.length && !partial) return report as ImportReport;
    throw error;
  }
}
