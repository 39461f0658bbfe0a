const IN_A_VHOST = new Map([
  ['queues', 'queue'],
  ['exchanges', 'exchange'],
  ['policies', 'policy'],
  ['operator-policies', 'operator policy'],
  ['permissions', 'such user, or no permissions of'],
  ['topic-permissions', 'such user, or no topic permissions of'],
]);

const IN_THE_BROKER = new Map([
  ['connections', 'connection'],
  ['users', 'user'],
  ['user-limits', 'user'],
]);

/** Words a 404 from its route, since the API's own reason does not say what is missing. */
export function describeMissing(route: string): string {
  const [kind, first, name, part, id] = route.split('?')[0].split('/').map(decodeURIComponent);
  if (first === undefined) return `this is no broker's HTTP API, as it has no /api/${kind}`;
  if (IN_THE_BROKER.has(kind)) return `there is no ${IN_THE_BROKER.get(kind)} '${first}'`;
  if (kind === 'bindings' && name !== undefined) return `there is no such binding in vhost '${first}'`;
  if (name === undefined || !IN_A_VHOST.has(kind)) return `there is no vhost '${first}'`;
  const message = part === 'delayed' && id !== undefined ? `delayed message ${id} in ` : '';
  return `there is no ${message}${IN_A_VHOST.get(kind)} '${name}' in vhost '${first}'`;
}
