import { path } from '../../client/api.ts';
import type { Action } from './action.tsx';

export const limitsAction = (
  owner: 'vhost' | 'user',
  name: string,
  kinds: string[],
  limits: Record<string, number> = {},
): Action => ({
  label: 'Limits',
  title: `Limits of ${owner} ${name}`,
  text: 'Leave a field empty for no limit.',
  verb: 'Save',
  fields: kinds.map((kind) => ({ name: kind, label: kind, kind: 'number', value: limits[kind] })),
  async run(api, answers) {
    for (const kind of kinds) {
      const value = answers.number(kind);
      if (value === limits[kind]) continue;
      const route = path`${owner}-limits/${name}/${kind}`;
      await (value === undefined ? api.send('DELETE', route) : api.send('PUT', route, { value }));
    }
    return 'Limits saved';
  },
});
